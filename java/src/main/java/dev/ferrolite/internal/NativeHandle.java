package dev.ferrolite.internal;

import java.lang.ref.PhantomReference;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.util.HashSet;
import java.util.Set;

/**
 * A number that names an object in the engine's table, released on request or once its Java owner
 * is unreachable. An owner stays reachable during a native call by holding its own monitor.
 */
final class NativeHandle extends PhantomReference<Object> {
  private static final long IDLE_CHECK_MILLIS = 10_000;
  private static final ReferenceQueue<Object> ABANDONED = new ReferenceQueue<>();

  /** Keeps the references themselves from being collected. Also the lock for {@link #reaper}. */
  private static final Set<NativeHandle> LIVE = new HashSet<>();

  /** What a handle weighs besides its tensors: graphs, a mapping, the stacks of workers. */
  private static final long HANDLE_BYTES = 256 << 10;

  private static final long UNCHECKED_GROWTH_BYTES = 256 << 20;

  private static Thread reaper;

  /** The weight that was left after the last collection that this class asked for. */
  private static volatile long weightInUse;

  private final long id;
  private final String releasedMessage;
  private volatile boolean released;

  NativeHandle(Object owner, long id, String releasedMessage) {
    super(owner, ABANDONED);
    this.id = id;
    this.releasedMessage = releasedMessage;
    track(this);
  }

  long id() {
    if (released) {
      throw new IllegalStateException(releasedMessage);
    }
    return id;
  }

  boolean isReleased() {
    return released;
  }

  void release() {
    released = true;
    synchronized (LIVE) {
      if (!LIVE.remove(this)) {
        return;
      }
    }
    clear();
    Native.release(id);
  }

  /**
   * Asks for a collection whenever native memory has doubled. The collector sees only the small
   * Java side of an abandoned interpreter, and might otherwise not run before memory is gone.
   */
  static void reclaimAbandoned() {
    // A thread that abandons quickly must not outrun the reaper.
    for (Reference<?> next = ABANDONED.poll(); next != null; next = ABANDONED.poll()) {
      releaseAbandoned(next);
    }
    long weight = weight();
    if (weight > 2 * weightInUse + UNCHECKED_GROWTH_BYTES) {
      weightInUse = weight;
      System.gc();
    }
  }

  /** Closing does not lower the mark, so an app that closes sees a collection only as it grows. */
  private static void releaseAbandoned(Reference<?> abandoned) {
    ((NativeHandle) abandoned).release();
    weightInUse = Math.min(weightInUse, weight());
  }

  private static long weight() {
    synchronized (LIVE) {
      return Native.heldBytes() + HANDLE_BYTES * LIVE.size();
    }
  }

  private static void track(NativeHandle handle) {
    synchronized (LIVE) {
      LIVE.add(handle);
      if (reaper == null) {
        Thread thread = new Thread(NativeHandle::reap, "ferrolite-reaper");
        thread.setDaemon(true);
        thread.start();
        reaper = thread;
      }
    }
  }

  /** Ends when nothing is left to watch, so that the thread does not pin a class loader. */
  private static void reap() {
    while (true) {
      Reference<?> abandoned = nextAbandoned();
      if (abandoned != null) {
        releaseAbandoned(abandoned);
        continue;
      }
      synchronized (LIVE) {
        if (LIVE.isEmpty()) {
          reaper = null;
          return;
        }
      }
    }
  }

  private static Reference<?> nextAbandoned() {
    try {
      return ABANDONED.remove(IDLE_CHECK_MILLIS);
    } catch (InterruptedException e) {
      return null; // Live handles still need the thread.
    }
  }
}
