package org.tensorflow.lite;

import static com.google.common.truth.Truth.assertThat;
import static dev.ferrolite.testing.Checks.assertIllegalArgument;
import static dev.ferrolite.testing.Checks.assertIllegalState;

import dev.ferrolite.internal.Engine;
import dev.ferrolite.testing.CapturedLog;
import dev.ferrolite.testing.Models;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.logging.Level;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.tensorflow.lite.InterpreterApi.Options.TfLiteRuntime;
import org.tensorflow.lite.flex.FlexDelegate;
import org.tensorflow.lite.gpu.CompatibilityList;
import org.tensorflow.lite.gpu.GpuDelegate;
import org.tensorflow.lite.gpu.GpuDelegateFactory;
import org.tensorflow.lite.nnapi.NnApiDelegate;

@SuppressWarnings("deprecation")
class DelegatesTest {
  @AutoClose private final CapturedLog log = new CapturedLog();
  private final ByteBuffer model = Models.doubling(2).build();
  private final List<String> events = new ArrayList<>();

  /** Its handle is no valid address, so using it would crash. */
  private final class Foreign implements Delegate {
    private final String name;

    Foreign(String name) {
      this.name = name;
    }

    @Override
    public long getNativeHandle() {
      events.add("use " + name);
      return 0xdead;
    }

    @Override
    public void close() {
      events.add("close " + name);
    }
  }

  static Stream<Delegate> standIns() {
    return Stream.of(new NnApiDelegate(), new GpuDelegate(), () -> 0xdead);
  }

  @Test
  void anAcceleratorWithoutAThreadCountMeansTheBigCores() {
    int bigCores = Engine.bigCores();
    assertThat(bigCores).isAtLeast(Math.min(2, Runtime.getRuntime().availableProcessors()));

    assertThat(threadsWith(new Interpreter.Options().addDelegate(new GpuDelegate())))
        .isEqualTo(bigCores);
    assertThat(threadsWith(new Interpreter.Options().setUseNNAPI(true))).isEqualTo(bigCores);
    assertThat(threadsWith(new Interpreter.Options().setUseNNAPI(true).setNumThreads(1)))
        .isEqualTo(1);
    assertThat(threadsWith(new Interpreter.Options().addDelegate(new FlexDelegate()))).isEqualTo(1);
  }

  private int threadsWith(Interpreter.Options options) {
    try (CapturedLog load = new CapturedLog()) {
      new Interpreter(model, options).close();
      String messages = String.join("\n", load.messages(Level.FINE));
      return Integer.parseInt(messages.replaceAll("(?s).* (\\d+) thread\\(s\\).*", "$1"));
    }
  }

  @Test
  void theFlexDelegateGivesNoWarning() {
    Interpreter.Options options = new Interpreter.Options().addDelegate(new FlexDelegate());
    try (Interpreter interpreter = new Interpreter(model, options)) {
      Doubling.assertWorks(interpreter);
    }
    assertThat(log.messages(Level.WARNING)).isEmpty();
  }

  @ParameterizedTest
  @MethodSource("standIns")
  void aDelegateGivesOneWarningAndTheCpuRuns(Delegate delegate) {
    try (Interpreter interpreter =
        new Interpreter(model, new Interpreter.Options().addDelegate(delegate))) {
      Doubling.assertWorks(interpreter);
      Doubling.assertWorks(interpreter);
    }
    assertThat(log.messages(Level.WARNING))
        .containsExactly(
            "Ferrolite does not use "
                + delegate.getClass().getName()
                + ": the model runs on the CPU.");
  }

  @Test
  void addedDelegatesComeFirstAndOnlyMadeOnesAreClosed() {
    Interpreter.Options options =
        new Interpreter.Options()
            .setUseNNAPI(true)
            .addDelegateFactory(flavor -> new Foreign("made for " + flavor))
            .addDelegate(new Foreign("added"));
    Interpreter interpreter = new Interpreter(model, options);
    interpreter.close();
    interpreter.close();

    assertThat(events)
        .containsExactly("use added", "use made for APPLICATION", "close made for APPLICATION")
        .inOrder();
    assertThat(log.messages(Level.WARNING).get(2)).contains("NnApiDelegate");
  }

  @Test
  void aFailedConstructionClosesTheDelegatesThatItMade() {
    Interpreter.Options options =
        new Interpreter.Options()
            .addDelegateFactory(flavor -> new Foreign("made"))
            .addDelegateFactory(flavor -> null);
    assertIllegalArgument(
        () -> new Interpreter(model, options), "Internal error: Failed to apply delegate");
    assertThat(events).contains("close made");
  }

  @Test
  void aDelegateWithoutAHandleIsRefused() {
    GpuDelegate closed = new GpuDelegate();
    closed.close();
    assertIllegalArgument(
        () -> new Interpreter(model, new Interpreter.Options().addDelegate(closed)),
        "Internal error: Found invalid handle");
  }

  @Test
  void anotherRuntimeAllowsOnlyNnapiAndFactories() {
    InterpreterApi.Options options =
        new InterpreterApi.Options()
            .setRuntime(TfLiteRuntime.PREFER_SYSTEM_OVER_APPLICATION)
            .addDelegate(new NnApiDelegate())
            .addDelegateFactory(new GpuDelegateFactory());
    InterpreterApi.create(model, options).close();
    assertIllegalArgument(
        () -> InterpreterApi.create(model, options.addDelegate(new GpuDelegate())),
        "Instantiated delegates (other than NnApiDelegate) are not allowed");
  }

  @Test
  void theRemovedSettersStillWork() {
    try (Interpreter interpreter = new Interpreter(model)) {
      interpreter.setUseNNAPI(true);
      Doubling.assertWorks(interpreter);
      interpreter.setUseNNAPI(false);
      interpreter.setUseNNAPI(true);
      interpreter.setNumThreads(2);
      interpreter.modifyGraphWithDelegate(new Foreign("late"));
      assertIllegalArgument(() -> interpreter.modifyGraphWithDelegate(() -> 0), "invalid handle");
      Doubling.assertWorks(interpreter);
    }
    assertThat(events).containsExactly("use late");
    assertThat(log.messages(Level.WARNING)).hasSize(2);
  }

  @Test
  void anNnapiDelegateHasAHandleOnlyWhileAttached() {
    NnApiDelegate delegate = new NnApiDelegate();
    assertThat(delegate.getNnapiErrno()).isEqualTo(0);
    assertIllegalState(
        delegate::getNativeHandle,
        "Should not access delegate before interpreter has been constructed");

    new Interpreter(model, new Interpreter.Options().addDelegate(delegate)).close();
    assertThat(delegate.getNativeHandle()).isNotEqualTo(0);
    assertThat(delegate.hasErrors()).isFalse();

    delegate.close();
    assertIllegalState(
        delegate::getNativeHandle, "Should not access delegate after delegate has been closed");
    assertIllegalState(
        delegate::getNnapiErrno, "Should not access delegate after delegate has been closed");
  }

  @Test
  void nnapiOptionsKeepTheirValues() {
    NnApiDelegate.Options options = new NnApiDelegate.Options();
    assertThat(valuesOf(options))
        .containsExactly(-1, null, null, null, -1, null, false, 0L)
        .inOrder();
    options
        .setExecutionPreference(NnApiDelegate.Options.EXECUTION_PREFERENCE_SUSTAINED_SPEED)
        .setAcceleratorName("npu")
        .setCacheDir("cache")
        .setModelToken("token")
        .setMaxNumberOfDelegatedPartitions(3)
        .setUseNnapiCpu(false)
        .setAllowFp16(true)
        .setNnApiSupportLibraryHandle(7);
    assertThat(valuesOf(options))
        .containsExactly(2, "npu", "cache", "token", 3, false, true, 7L)
        .inOrder();
  }

  @Test
  void theGpuIsNeverRecommendedButItsOptionsKeepTheirValues() {
    try (CompatibilityList list = new CompatibilityList()) {
      assertThat(list.isDelegateSupportedOnThisDevice()).isFalse();
      GpuDelegateFactory.Options options =
          list.getBestOptionsForThisDevice()
              .setPrecisionLossAllowed(false)
              .setQuantizedModelsAllowed(false)
              .setInferencePreference(
                  GpuDelegateFactory.Options.INFERENCE_PREFERENCE_SUSTAINED_SPEED)
              .setForceBackend(GpuDelegateFactory.Options.GpuBackend.OPENGL)
              .setSerializationParams("cache", "token");
      assertThat(options.isPrecisionLossAllowed()).isFalse();
      assertThat(options.areQuantizedModelsAllowed()).isFalse();
      assertThat(options.getInferencePreference()).isEqualTo(1);
      assertThat(options.getForceBackend().value()).isEqualTo(2);
      assertThat(options.getSerializationDir()).isEqualTo("cache");
      assertThat(options.getModelToken()).isEqualTo("token");
    }
  }

  private static List<Object> valuesOf(NnApiDelegate.Options options) {
    return Arrays.asList(
        options.getExecutionPreference(),
        options.getAcceleratorName(),
        options.getCacheDir(),
        options.getModelToken(),
        options.getMaxNumberOfDelegatedPartitions(),
        options.getUseNnapiCpu(),
        options.getAllowFp16(),
        options.getNnApiSupportLibraryHandle());
  }
}
