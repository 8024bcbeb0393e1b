// What an Android library imports and glibc lacks. With it a Linux JVM can load that library, which
// tests its code, but not how it gets on with Android's own C library.

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

long __sysconf(int name);

int *__errno(void) { return &errno; }

// Android numbers these names otherwise, and a JVM asks for none of glibc's with the same numbers.
// It replaces a function that glibc has, so this library must be preloaded.
long sysconf(int name) {
  switch (name) {
    case 39: return __sysconf(_SC_PAGESIZE);
    case 97: return __sysconf(_SC_NPROCESSORS_ONLN);
    case 98: return __sysconf(_SC_PHYS_PAGES);
    default: return __sysconf(name);
  }
}

int __system_property_get(const char *name, char *value) {
  *value = 0;
  return 0;
}

int __android_log_write(int priority, const char *tag, const char *text) {
  return fprintf(stderr, "%s: %s\n", tag, text);
}

int __android_log_buf_write(int buffer, int priority, const char *tag, const char *text) {
  return __android_log_write(priority, tag, text);
}
