// What an Android library imports and glibc lacks. With it a Linux JVM can load that library, which
// tests its code, but not how it gets on with Android's own C library.

#include <errno.h>
#include <stdio.h>

int *__errno(void) { return &errno; }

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
