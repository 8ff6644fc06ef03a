#pragma once

namespace millrace {

// Makes each line of the log a JSON object. Call it before any thread starts.
void LogAsJson();
bool LogsAsJson();

}  // namespace millrace
