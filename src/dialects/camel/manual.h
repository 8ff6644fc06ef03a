#pragma once

#include <string>

namespace millrace::camel {

// The steps, data formats, languages and functions that a route can use, as tables in Markdown.
std::string WhatRuns();

}  // namespace millrace::camel
