#pragma once

// The settings that sources and destinations have in common.

#include <vector>

#include "dialects/conduit/config.h"
#include "net/kafka_options.h"

namespace millrace::conduit {

// Each returns `own`, followed by what the function after it reads.

std::vector<Option> WithSdkOptions(std::vector<Option> own);
void CheckSdkSettings(const Settings& settings);

std::vector<Option> WithSftpOptions(std::vector<Option> own);
Location ReadSftpFolder(const Settings& settings, Context& context);

std::vector<Option> WithBrokerOptions(std::vector<Option> own);
KafkaOptions ReadBrokers(const Settings& settings);

}  // namespace millrace::conduit
