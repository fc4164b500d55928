/* Stands in for both libnvidia-ml.so.1 and libcuda.so.1. The variable FAULT is "FUNCTION=CODE", "FUNCTION=hang",
   "FUNCTION=crash" or "flip", and GPUS is the number of GPUs. A fault in a context hits only the last GPU. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int is_started;
static intptr_t current;

static int gpus(void) { return getenv("GPUS") ? atoi(getenv("GPUS")) : 2; }
static const char *fault(void) { return getenv("FAULT") ? getenv("FAULT") : ""; }

static int outcome(const char *function) {
  size_t length = strlen(function);
  if (strncmp(fault(), function, length) || fault()[length] != '=' || (current && current != gpus())) return 0;
  const char *how = fault() + length + 1;
  while (!strcmp(how, "hang")) pause();
  if (!strcmp(how, "crash")) *(volatile int *)0 = 0;
  return atoi(how);
}

int nvmlInit_v2(void) { return outcome(__func__); }
const char *nvmlErrorString(int code) { return code == 15 ? "GPU is lost" : "Driver/library version mismatch"; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = gpus(); return outcome(__func__); }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device) { *device = &current + index; return outcome(__func__); }
int nvmlDeviceGetUUID(void *device, char *uuid, unsigned length) {
  snprintf(uuid, length, "GPU-%d", (int)((intptr_t *)device - &current));
  return outcome(__func__);
}

int cuInit(unsigned flags) { is_started = !flags; return outcome(__func__); }
int cuGetErrorString(int code, const char **words) {
  *words = code == 2 ? "out of memory" : code == 214 ? "uncorrectable ECC error encountered"
         : code == 802 ? "system not yet initialized" : NULL;
  return !*words;
}
int cuDeviceGetCount(int *count) { *count = gpus(); return is_started ? outcome(__func__) : 3; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return outcome(__func__); }
int cuDeviceGetUuid(char uuid[16], int device) { memset(uuid, 0x11 * device, 16); return outcome(__func__); }
int cuDevicePrimaryCtxRetain(void **context, int device) { *context = (void *)(intptr_t)(device + 1); return outcome(__func__); }
int cuCtxSetCurrent(void *context) { current = (intptr_t)context; return outcome(__func__); }
int cuMemAlloc_v2(unsigned long long *address, size_t size) {
  *address = (uintptr_t)malloc(size);
  return current ? outcome(__func__) : 201;
}
int cuMemsetD8_v2(unsigned long long address, unsigned char value, size_t size) {
  memset((void *)address, value, size);
  if (!strcmp(fault(), "flip") && current == gpus()) ((char *)address)[size - 1] |= 1;
  return outcome(__func__);
}
int cuMemcpyDtoH_v2(void *copy, unsigned long long address, size_t size) {
  memcpy(copy, (void *)address, size);
  return outcome(__func__);
}
int cuMemFree_v2(unsigned long long address) { free((void *)address); return outcome(__func__); }
