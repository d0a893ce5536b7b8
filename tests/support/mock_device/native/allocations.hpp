// Device memory, which is host memory with a record of each allocation's exact size and device.
// CuPy calls these functions directly, also from destructors, when Python may be unable to run.
#pragma once
#include <cstdlib>
#include <map>
#include <mutex>

#include "machine.hpp"

enum MemoryType { HOST = 1, DEVICE = 2, MANAGED = 3 };

struct Allocation {
  u64 start, size, serial;
  int device, type;
  u64 low[2], high[2];  // the addresses that the last launch read [0] and wrote [1]
  bool touched, kept;
};

static u64 serial;
static auto& allocations = *new std::map<u64, Allocation>;  // never destroyed: frees come until exit
static auto& allocations_lock = *new std::mutex;
static thread_local int current_device;
static int device_count, captures;

EXPORT void set_device_count(int count) { device_count = count; }
EXPORT void set_captures(int count) { captures = count; }

inline Allocation* allocation_at(u64 address) {
  auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return nullptr;
  Allocation& found = (--after)->second;
  return address - found.start < found.size ? &found : nullptr;
}

EXPORT bool find_allocation(u64 address, Allocation* copy) {
  std::lock_guard guard(allocations_lock);
  const Allocation* found = allocation_at(address);
  if (found) *copy = *found;
  return found;
}

inline int allocate(void** address, size_t size, MemoryType type) {
  *address = nullptr;
  if (!device_count) return 100;
  if (!size) return 0;
  // The gap after each allocation keeps a small overrun out of the next one.
  if (posix_memalign(address, 512, size + 512)) return 2;
  if (size <= 1 << 26) memset(*address, POISON, size);  // larger ones stay unmapped until touched
  std::lock_guard guard(allocations_lock);
  allocations[u64(*address)] = {u64(*address), size, ++serial, current_device, type, {}, {}, false, captures > 0};
  return 0;
}

EXPORT int mock_cudaMalloc(void** address, size_t size) { return allocate(address, size, DEVICE); }
EXPORT int mock_cudaMallocManaged(void** address, size_t size) { return allocate(address, size, MANAGED); }
EXPORT int mock_cudaHostAlloc(void** address, size_t size) { return allocate(address, size, HOST); }

// What a graph may refer to stays allocated, as it does in a memory pool.
EXPORT int mock_cudaFree(void* address) {
  std::lock_guard guard(allocations_lock);
  const auto found = allocations.find(u64(address));
  if (found == allocations.end()) return address ? 1 : 0;
  if (found->second.kept || captures) return 0;
  allocations.erase(found);
  free(address);
  return 0;
}
EXPORT int mock_cudaFreeHost(void* address) { return mock_cudaFree(address); }

// Lets host memory that someone else owns count as the current device's.
EXPORT void adopt(u64 start, u64 size) {
  std::lock_guard guard(allocations_lock);
  allocations[start] = {start, size, ++serial, current_device, DEVICE, {}, {}, false, true};
}

EXPORT void disown(u64 start) {
  std::lock_guard guard(allocations_lock);
  allocations.erase(start);
}

EXPORT int mock_cudaGetDeviceCount(int* count) { return (*count = device_count) ? 0 : 100; }
EXPORT int mock_cudaGetDevice(int* device) { return *device = current_device, device_count ? 0 : 100; }
EXPORT int mock_cudaSetDevice(int device) {
  if (device < 0 || device >= device_count) return device_count ? 101 : 100;
  current_device = device;
  return 0;
}
EXPORT int mock_cuCtxGetCurrent(u64* context) { return *context = 0x100 + current_device, 0; }
EXPORT int succeed() { return 0; }
