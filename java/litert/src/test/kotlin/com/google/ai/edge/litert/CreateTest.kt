package com.google.ai.edge.litert

import com.google.ai.edge.litert.CompiledModel.CpuOptions
import com.google.ai.edge.litert.CompiledModel.GpuOptions
import com.google.ai.edge.litert.CompiledModel.Options
import com.google.common.truth.Truth.assertThat
import dev.ferrolite.internal.Engine
import dev.ferrolite.testing.Bundles
import dev.ferrolite.testing.CapturedLog
import dev.ferrolite.testing.Models
import java.util.logging.Level
import kotlin.io.path.writeBytes
import kotlin.io.path.writeText
import org.junit.jupiter.api.Test
import org.junit.jupiter.api.assertThrows

/** Files, options and environments. */
class CreateTest : ModelTest() {
  @Test
  fun `a missing file or a folder cannot be read`() {
    for (path in listOf(folder.resolve("absent.tflite"), folder)) {
      assertFails(Status.ErrorFileIO, "Failed to load model from file", "$path") {
        CompiledModel.create("$path")
      }
    }
  }

  @Test
  fun `a file that is no model is named`() {
    val page = folder.resolve("page.tflite").apply { writeText("<html>Not found</html>") }
    assertFails(Status.ErrorInvalidFlatbuffer, "Failed to load model from file", "page.tflite") {
      CompiledModel.create("$page")
    }
  }

  @Test
  fun `a bundle loads as its model`() {
    val bundle = folder.resolve("model.litertlm")
    bundle.writeBytes(Bundles.litertlm(Models.doubling(1).bytes(), byteArrayOf(1)))
    CompiledModel.create("$bundle").use { it.run(listOf(floats(4f))).single().assertHolds(8f) }
  }

  @Test
  fun `an unknown operator is named`() {
    assertFails(Status.ErrorCompilation, "Failed to compile model", "custom op: Custom") {
      load(Models.custom())
    }
  }

  @Test
  fun `options must name an accelerator`() {
    for (options in listOf(Options(), Options(Accelerator.NONE), Options(emptySet()))) {
      assertFails(Status.ErrorInvalidArgument, "Failed to compile model") {
        load(Models.doubling(1), options)
      }
    }
  }

  @Test
  fun `any accelerator runs on the CPU, with one warning`() {
    val gpu = Options(Accelerator.GPU)
    gpu.gpuOptions = GpuOptions(precision = GpuOptions.Precision.FP16)
    val all = Options(Accelerator.NPU, Accelerator.GPU, Accelerator.CPU)
    for (options in listOf(gpu, Options(Accelerator.NPU), all, Options.CPU)) {
      CapturedLog().use { log ->
        load(Models.doubling(1), options).run(listOf(floats(1.0001f)))[0].assertHolds(2.0002f)
        assertThat(log.messages(Level.WARNING)).hasSize(if (options === Options.CPU) 0 else 1)
      }
    }
  }

  @Test
  fun `the GPU without a number of threads means the big cores`() {
    CapturedLog().use { log ->
      load(Models.doubling(1), Options(Accelerator.GPU))
      assertThat(log.messages(Level.FINE).single { "Loaded a model" in it })
        .endsWith(" ${Engine.bigCores()} thread(s).")
    }
  }

  @Test
  fun `the number of threads is read when the model is created`() {
    val options = Options(Accelerator.CPU)
    CapturedLog().use { log ->
      for (threads in listOf(null, 2, -1)) {
        options.cpuOptions = CpuOptions(numThreads = threads, xnnPackFlags = 7)
        load(Models.doubling(1), options)
      }
      val loads = log.messages(Level.FINE).filter { "Loaded a model" in it }
      assertThat(loads.map { it.substringAfter("kernels, ") })
        .containsExactly("1 thread(s).", "2 thread(s).", "1 thread(s).")
        .inOrder()
    }
  }

  @Test
  fun `an environment has the CPU, and outlives a model that was given it`() {
    val environment = Environment.create(mapOf(Environment.Option.DispatchLibraryDir to "lib"))
    val path = pathOf(Models.doubling(1))
    CompiledModel.create(filePath = path, optionalEnv = environment).close()
    assertThat(environment.getAvailableAccelerators()).containsExactly(Accelerator.CPU)

    environment.close()
    environment.close()
    assertDestroyed { environment.getAvailableAccelerators() }
    assertDestroyed { CompiledModel.create(path, Options.CPU, environment) }
  }

  @Test
  fun `no NPU is supported`() {
    with(NpuCompatibilityChecker) {
      val checkers = listOf(Qualcomm, Mediatek, GoogleTensor, Samsung, Default)
      assertThat(checkers.filter { it.isDeviceSupported() }).isEmpty()
    }
  }

  @Test
  fun `codes are those of LiteRT`() {
    assertThat(listOf(11, 504, 1003, 1500, 5001).map(Status::fromCode))
      .containsExactly(
        Status.ErrorCancelled,
        Status.ErrorCompilation,
        Status.ErrorGraphModification,
        Status.ErrorInvalidToolConfig,
        Status.ErrorShapeInferenceFailed,
      )
      .inOrder()
    assertThrows<IllegalArgumentException> { Status.fromCode(12) }
    assertThat(LiteRtException(6, "gone").status).isEqualTo(Status.ErrorNotFound)
    val requirements = TensorBufferRequirements(intArrayOf(7, 8, 16, 26, 40), 4, intArrayOf(1))
    assertThat(requirements.supportedTypes.joinToString(" "))
      .isEqualTo("GlTexture Unknown OpenClImageBufferFp16 WebGpuBufferPacked VulkanBuffer")
  }
}
