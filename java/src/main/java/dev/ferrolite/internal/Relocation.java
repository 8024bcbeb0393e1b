package dev.ferrolite.internal;

import java.io.File;
import java.io.IOException;
import java.lang.reflect.Array;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;

/**
 * Loads a library file so that it also serves a jar whose packages were renamed by shading. The
 * other half is src/jni/relocation.rs.
 */
final class Relocation {
  /** Shading rewrites strings that look like class names, which this one does not. */
  private static final String SYMBOL_PREFIX = "Java_dev_ferrolite_internal_Native_";

  /** Tells the library which class to give {@link #bind} to. */
  private static final String PROPERTY = "ferrolite.relocated";

  private Relocation() {}

  static boolean isRelocated() {
    return !SYMBOL_PREFIX.equals("Java_" + Native.class.getName().replace('.', '_') + "_");
  }

  static void load(File library) throws IOException {
    String path = library.getCanonicalPath();
    // A string constant is one object in the whole JVM, so all class loaders take turns here.
    synchronized (PROPERTY) {
      if (!isRelocated()) {
        System.load(path);
        return;
      }
      System.setProperty(PROPERTY, Relocation.class.getName().replace('.', '/'));
      try {
        System.load(path);
      } finally {
        System.clearProperty(PROPERTY);
      }
    }
    for (Method method : Native.class.getDeclaredMethods()) {
      if (Modifier.isNative(method.getModifiers())) {
        String name = method.getName();
        bind(path, SYMBOL_PREFIX + name, Native.class, name, descriptorOf(method));
      }
    }
  }

  private static String descriptorOf(Method method) {
    StringBuilder descriptor = new StringBuilder("(");
    for (Class<?> parameter : method.getParameterTypes()) {
      descriptor.append(descriptorOf(parameter));
    }
    return descriptor.append(')').append(descriptorOf(method.getReturnType())).toString();
  }

  private static String descriptorOf(Class<?> type) {
    if (type == void.class) {
      return "V";
    }
    // An array class is named by a bracket and the descriptor of its elements.
    return Array.newInstance(type, 0).getClass().getName().substring(1).replace('.', '/');
  }

  private static native void bind(
      String path, String symbol, Class<?> owner, String name, String descriptor);
}
