// Calls the library's native methods as Java would, where there is no JVM. BionicTest runs it.
// Every object is an array, and the only functions of JNI are those that these calls need.

#include <jni.h>
#include <string.h>

#define NATIVE(name) Java_dev_ferrolite_internal_Native_##name

jlong NATIVE(openBuffer)(JNIEnv *, jclass, jobject buffer, jlongArray limits);
jint NATIVE(operatorCount)(JNIEnv *, jclass, jlong file, jint subgraph);
jintArray NATIVE(boundary)(JNIEnv *, jclass, jlong file, jint subgraph, jboolean is_input);
jlong NATIVE(loadModel)(JNIEnv *, jclass, jlong file, jstring kernels, jobjectArray settings);
jlong NATIVE(createInterpreter)(JNIEnv *, jclass, jlong model, jint threads);
jint NATIVE(run)(JNIEnv *, jclass, jlong interpreter, jint subgraph, jobjectArray memories,
                 jobject first, jobject second, jintArray layouts, jint first_output, jint end);
void NATIVE(release)(JNIEnv *, jclass, jlong handle);

struct _jobject {
  jsize length;
  void *elements;
};

// The message of the pending exception, or nothing.
static char thrown[512];
static struct _jobject any_class;
static JNIEnv env;
static JavaVM vm;

static jsize length_of(JNIEnv *e, jarray array) { return array->length; }
static jlong capacity_of(JNIEnv *e, jobject buffer) { return buffer->length; }
static void *address_of(JNIEnv *e, jobject buffer) { return buffer->elements; }
static jobject item(JNIEnv *e, jobjectArray list, jsize at) { return ((jobject *)list->elements)[at]; }
static jobject same(JNIEnv *e, jobject object) { return object; }
static void forget(JNIEnv *e, jobject object) {}
static jclass find_class(JNIEnv *e, const char *name) { return &any_class; }
static jboolean is_instance(JNIEnv *e, jobject object, jclass type) { return JNI_TRUE; }
static jboolean has_thrown(JNIEnv *e) { return thrown[0] != 0; }

static jint throw_new(JNIEnv *e, jclass type, const char *message) {
  strncpy(thrown, message, sizeof thrown - 1);
  return JNI_OK;
}

static void read_ints(JNIEnv *e, jintArray array, jsize start, jsize count, jint *to) {
  memcpy(to, (jint *)array->elements + start, count * sizeof *to);
}

static void read_longs(JNIEnv *e, jlongArray array, jsize start, jsize count, jlong *to) {
  memcpy(to, (jlong *)array->elements + start, count * sizeof *to);
}

// The library makes only one array at a time here, and that has one element.
static jintArray new_ints(JNIEnv *e, jsize length) {
  static jint element;
  static struct _jobject array = {1, &element};
  return &array;
}

static void write_ints(JNIEnv *e, jintArray array, jsize start, jsize count, const jint *from) {
  *(jint *)array->elements = *from;
}

static jint get_vm(JNIEnv *e, JavaVM **to) {
  *to = &vm;
  return JNI_OK;
}

static jint get_env(JavaVM *v, void **to, jint version) {
  *to = &env;
  return JNI_OK;
}

static const struct JNINativeInterface_ FUNCTIONS = {
    .DeleteGlobalRef = forget,
    .DeleteLocalRef = forget,
    .ExceptionCheck = has_thrown,
    .FindClass = find_class,
    .GetArrayLength = length_of,
    .GetDirectBufferAddress = address_of,
    .GetDirectBufferCapacity = capacity_of,
    .GetIntArrayRegion = read_ints,
    .GetJavaVM = get_vm,
    .GetLongArrayRegion = read_longs,
    .GetObjectArrayElement = item,
    .IsInstanceOf = is_instance,
    .NewGlobalRef = same,
    .NewIntArray = new_ints,
    .SetIntArrayRegion = write_ints,
    .ThrowNew = throw_new,
};
static const struct JNIInvokeInterface_ VM_FUNCTIONS = {.GetEnv = get_env};

static struct _jobject model_bytes;
static jlong file;

// Each of these returns the message of what was thrown, which is empty if all went well.

const char *open_model(void *bytes, int length) {
  jlong defaults[4] = {0};
  env = &FUNCTIONS;
  vm = &VM_FUNCTIONS;
  model_bytes = (struct _jobject){length, bytes};
  file = NATIVE(openBuffer)(&env, &any_class, &model_bytes, &(struct _jobject){4, defaults});
  return thrown;
}

// Java never passes a subgraph that the file lacks, so the library panics.
const char *provoke_panic(void) {
  NATIVE(operatorCount)(&env, &any_class, file, 99);
  return thrown;
}

static jint only_tensor(jboolean is_input) {
  return *(jint *)NATIVE(boundary)(&env, &any_class, file, 0, is_input)->elements;
}

// The model must have one input and one output. The lengths are in bytes.
const char *run_model(int threads, void *from, int from_length, void *to, int to_length) {
  thrown[0] = 0;
  jint input = only_tensor(JNI_TRUE), output = only_tensor(JNI_FALSE);
  struct _jobject empty = {0, NULL};
  jobject settings[] = {&empty, &empty};
  jlong model = NATIVE(loadModel)(&env, &any_class, file, NULL, &(struct _jobject){2, settings});
  if (thrown[0]) return thrown;
  jlong interpreter = NATIVE(createInterpreter)(&env, &any_class, model, threads);
  if (thrown[0]) return thrown;

  jobject memories[] = {&(struct _jobject){from_length, from}, &(struct _jobject){to_length, to}};
  jint layouts[] = {input, from_length, 1, 0, from_length, 0, output, to_length, 1, 0, to_length, 0};
  NATIVE(run)(&env, &any_class, interpreter, 0, &(struct _jobject){2, memories}, memories[0], memories[1],
              &(struct _jobject){12, layouts}, 1, 2);
  NATIVE(release)(&env, &any_class, interpreter);
  NATIVE(release)(&env, &any_class, model);
  return thrown;
}
