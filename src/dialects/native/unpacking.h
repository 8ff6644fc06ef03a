#pragma once

#include "config/spec.h"
#include "engine/flow.h"
#include "storage/locator.h"

namespace millrace {

// The `unpack:` and `pgp:` sections of a flow.
const Spec& UnpackSpec();
const Spec& PgpSpec();

// Makes the flow open compressed files, archives and PGP messages. Reads the key files. `flow.read` must be set.
void PlanUnpacking(const Settings& unpack, const Settings& pgp, Locator& locator, const Stop& stop, Flow& flow);

}  // namespace millrace
