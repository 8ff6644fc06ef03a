#pragma once

#include "storage/remote/protocol.h"

namespace millrace {

// s3://bucket/key, on Amazon S3 or on a compatible store.
Protocol S3Protocol();

}  // namespace millrace
