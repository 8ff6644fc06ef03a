#pragma once

// What is said of a finished file, to the log and to the sequences that ask for it.

#include <functional>
#include <string>

#include "dialects/wso2/inbound/inbound.h"
#include "state/ledger.h"

namespace millrace::wso2 {

std::string SummaryLine(const LedgerEntry& file);

// For Flow::before_put_away. Mistakes in the sequences go to `checker`.
std::function<void(const LedgerEntry&, const FileFacts&)> PlanCallbacks(const Inbound& inbound,
                                                                        const Parameters& parameters,
                                                                        Compiler& checker);

}  // namespace millrace::wso2
