// Records never depend on where blocks are cut or reading resumes, in XML, fixed-width text and sheets. What the
// records are is tested from outside, in tests/test_xml.py and tests/test_sheets.py.

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <zip.h>

#include <fstream>
#include <iterator>
#include <random>

#include "format/testing/read_all.h"

namespace millrace {
namespace {

class Dice {
 public:
  explicit Dice(unsigned seed) : random_(seed) {}

  size_t Below(size_t count) { return random_() % count; }
  std::string OneOf(std::initializer_list<const char*> texts) { return texts.begin()[Below(texts.size())]; }

  std::string RunOf(size_t most, std::initializer_list<const char*> texts) {
    std::string run;
    for (size_t count = Below(most + 1); count > 0; --count) run += OneOf(texts);
    return run;
  }

 private:
  std::mt19937 random_;
};

std::string SomeElement(Dice& dice, const std::string& name, int depth) {
  std::string xml = "<" + name + dice.OneOf({"", "", " ", " a='>'", "\r\nb=\"/\""});
  if (dice.Below(6) == 0) return xml + "/>";
  xml += ">";
  for (size_t count = dice.Below(4); count > 0; --count) {
    xml += dice.RunOf(1, {"\r\n", "\r", "é", "7", "&e;", "&amp;", "<!--<r>-->", "<![CDATA[</r>]]>", "<?p </r>?>"});
    if (depth > 0) xml += SomeElement(dice, dice.OneOf({"r", "r", "rr", "n:r"}), depth - 1);
  }
  return xml + "</" + name + dice.OneOf({">", ">", " >"});
}

std::string SomeXml(Dice& dice) {
  return dice.OneOf({"", "\xEF\xBB\xBF", "<?xml version='1.0' encoding='Shift_JIS'?>\r\n"}) +
         "<!DOCTYPE t [<!ENTITY e ']>'>]>" + SomeElement(dice, "t", 2) + dice.RunOf(2, {"\n", "\xEF\xBB\xBF", "<t/>"});
}

TEST(Xml, GivesTheSameRecordsHoweverItIsRead) {
  for (unsigned seed = 0; seed < 120 && !HasFailure(); ++seed) {
    Dice dice(seed);
    std::string xml = SomeXml(dice);
    if (seed % 3 == 0)
      xml.replace(dice.Below(xml.size()), dice.Below(3), dice.OneOf({"", "<", "&", "\"", "\xFF", "<!"}));
    if (seed % 10 == 1) xml.resize(dice.Below(xml.size()));
    ExpectSameHoweverRead(xml,
                          OptionsOf("{format: xml" + dice.OneOf({"}", ", path: '$.t.r[*]'}", ", path: '$.t.r[1].*'}",
                                                                 ", path: $.t.*, max_record: 40B}"})));
  }
}

TEST(Xml, GoesOnFromItsLastRecordOnceAFileThatWasCutShortIsWhole) {
  const ReadOptions options = OptionsOf("{format: xml, path: '$.t.p[*].r[*]'}");
  const std::string xml =
      "<!DOCTYPE t [<!ENTITY e 'x'>]><t><p><r>1</r><r>2</r></p><q><r>0</r></q><p><r>&e;</r></p></t>";
  for (size_t size = 0; size < xml.size(); ++size) {
    ReadResult first = ReadAll(xml.substr(0, size), options);
    ASSERT_TRUE(first.records.back().starts_with("!!")) << size;
    first.records.pop_back();
    for (const std::string& record : ReadAll(xml, options, {.from = first.end}).records)
      first.records.push_back(record);
    EXPECT_EQ(first.Show(), "\"1\"\n\"2\"\n\"x\"") << size;
  }
}

TEST(FixedWidth, GivesTheSameRecordsHoweverItIsRead) {
  for (unsigned seed = 0; seed < 200 && !HasFailure(); ++seed) {
    Dice dice(seed);
    const std::string layout = dice.OneOf({"", ", skip_lines: 1", ", header: true", ", skip_last_lines: 1",
                                           ", width_unit: bytes", ", record_length: 5", ", max_record: 6B"});
    std::string text =
        dice.OneOf({"", "a b\n--\n"}) + dice.RunOf(30, {"1", "02", " ", "é", "x", "\n", "\r\n", "a b\n", "\n\uFEFF"});
    if (layout.find("length") != std::string::npos) text = dice.RunOf(30, {"1", "02", " ", "é", "x"});
    ExpectSameHoweverRead(text, OptionsOf("{fields: {a: 2, b: 3}, types: {a: integer}" + layout +
                                          dice.OneOf({"}", ", charset: Shift_JIS}"})));
  }
}

std::string WorkbookWith(const std::string& rows) {
  const auto link = [](std::string_view type, std::string_view target) {
    return fmt::format("<Relationships><Relationship Id='i' Type='/{}' Target='{}'/></Relationships>", type, target);
  };
  const std::pair<const char*, std::string> parts[] = {
      {"_rels/.rels", link("officeDocument", "w")},
      {"_rels/w.rels", link("worksheet", "s")},
      {"w", "<workbook><sheets><sheet name='S' r:id='i'/></sheets></workbook>"},
      {"s", "<worksheet><sheetData>" + rows + "</sheetData></worksheet>"}};
  const std::string path = testing::TempDir() + "millrace-" + std::to_string(std::random_device()()) + ".xlsx";
  zip_t* zip = zip_open(path.c_str(), ZIP_CREATE | ZIP_EXCL, nullptr);
  for (const auto& [name, xml] : parts) zip_file_add(zip, name, zip_source_buffer(zip, xml.data(), xml.size(), 0), 0);
  EXPECT_EQ(zip_close(zip), 0);
  std::ifstream file(path);
  std::remove(path.c_str());
  return {std::istreambuf_iterator<char>(file), {}};
}

TEST(Sheet, GivesTheSameRecordsHoweverItIsRead) {
  for (unsigned seed = 0; seed < 8 && !HasFailure(); ++seed) {
    Dice dice(seed);
    std::string rows = "<row><c t='str'><v>a</v></c><c t='str'><v>b</v></c></row>";
    for (size_t number = 2; number < 20; number += 1 + dice.Below(3)) {
      rows += fmt::format("<row r='{}'><c><v>{}</v></c>{}</row>", number, dice.OneOf({"", "1", "2.5"}),
                          dice.RunOf(2, {"<c/>", "<c><v>3</v></c>", "<c><f>A1</f></c>", "<c t='str'><v>é\n</v></c>"}));
    }
    const std::string workbook = WorkbookWith(rows);
    const ReadOptions options =
        OptionsOf(fmt::format("{{format: xlsx, skip_lines: 0, types: {{a: integer}}, skip_last_lines: {}}}", seed % 3));
    EXPECT_GT(ReadAll(workbook, options).records.size(), 2U);
    ExpectSameHoweverRead(workbook, options);
  }
}

}  // namespace
}  // namespace millrace
