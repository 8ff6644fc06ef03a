#pragma once

#include <memory>

namespace millrace {

// An object of a C library, with the function that frees it.
template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

template <typename T>
Owned<T> Own(T* pointer, void (*destroy)(T*)) {
  return {pointer, destroy};
}

}  // namespace millrace
