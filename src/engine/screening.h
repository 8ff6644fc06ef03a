#pragma once

// The checks that need a file's SHA-256. It is taken in a pass of its own, so nothing of a file that fails is
// delivered.

#include <memory>

#include "engine/intake.h"

namespace millrace {

// Fails the files of `inputs` whose stored bytes are not what their sidecar says.
std::unique_ptr<Intake> AddSidecarCheck(std::unique_ptr<Intake> inputs, Run& run, Source& source, Custody& custody,
                                        Authority& authority);

// Passes over the files and members of `inputs` whose content, once unpacked, was delivered before.
std::unique_ptr<Intake> AddDuplicateFilter(std::unique_ptr<Intake> inputs, Run& run, Source& source, Custody& custody,
                                           Authority& authority);

// Adds to the commit in which a file completes that its content has been delivered.
void RememberContent(const LedgerEntry& file, Commit& commit);

// Such a file is tried again when it or its sidecar changes.
bool FailedItsChecksum(const LedgerEntry& file);

}  // namespace millrace
