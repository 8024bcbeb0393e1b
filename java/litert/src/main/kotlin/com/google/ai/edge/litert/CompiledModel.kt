package com.google.ai.edge.litert

import android.content.res.AssetManager
import dev.ferrolite.internal.Attachment
import dev.ferrolite.internal.Engine

/**
 * A model that is ready to run on [TensorBuffer]s, which the engine reads and writes where they
 * are.
 *
 * ```
 * CompiledModel.create("model.tflite").use { model ->
 *   val inputs = model.createInputBuffers()
 *   val outputs = model.createOutputBuffers()
 *   inputs[0].writeFloat(pixels)
 *   model.run(inputs, outputs)
 *   println(outputs[0].readFloat().max())
 * }
 * ```
 *
 * Lists of buffers follow the order of the subgraph's inputs and outputs, and names are the
 * signature's. An empty key stands for the first signature. Calls from several threads take turns.
 */
public class CompiledModel
private constructor(private val engine: Engine, private val signatures: List<Signature>) :
  JniHandle() {
  private val signaturesByKey = signatures.associateBy { it.key } + ("" to signatures.first())

  /** Returns a new buffer of zeros for each input, at its current shape. */
  @JvmOverloads
  @Throws(LiteRtException::class)
  public fun createInputBuffers(signatureIndex: Int = 0): List<TensorBuffer> =
    createBuffers(signature(signatureIndex).inputs)

  /** Returns a new buffer of zeros for each input, at its current shape. */
  @Throws(LiteRtException::class)
  public fun createInputBuffers(signature: String): List<TensorBuffer> =
    createBuffers(signature(signature).inputs)

  /** Returns a new buffer of zeros for each output, at its current shape. */
  @JvmOverloads
  @Throws(LiteRtException::class)
  public fun createOutputBuffers(signatureIndex: Int = 0): List<TensorBuffer> =
    createBuffers(signature(signatureIndex).outputs)

  /** Returns a new buffer of zeros for each output, at its current shape. */
  @Throws(LiteRtException::class)
  public fun createOutputBuffers(signature: String): List<TensorBuffer> =
    createBuffers(signature(signature).outputs)

  /** Returns a new buffer of zeros for one input. */
  @Throws(LiteRtException::class)
  public fun createInputBuffer(inputName: String, signature: String = ""): TensorBuffer =
    createBuffers(listOf(signature(signature).input(inputName))).single()

  /** Returns a new buffer of zeros for one output. */
  @Throws(LiteRtException::class)
  public fun createOutputBuffer(outputName: String, signature: String = ""): TensorBuffer =
    createBuffers(listOf(signature(signature).output(outputName))).single()

  /** Returns the kind and the size of the buffer that an input takes now. */
  @Throws(LiteRtException::class)
  public fun getInputBufferRequirements(
    inputName: String,
    signature: String = "",
  ): TensorBufferRequirements = requirements(signature(signature).input(inputName))

  /** Returns the kind and the size of the buffer that an output takes now. */
  @Throws(LiteRtException::class)
  public fun getOutputBufferRequirements(
    outputName: String,
    signature: String = "",
  ): TensorBufferRequirements = requirements(signature(signature).output(outputName))

  /**
   * Returns an input's type as the file gives it, with -1 for an open dimension.
   *
   * @throws LiteRtException if the type is no [TensorType.ElementType]
   */
  public fun getInputTensorType(inputName: String, signature: String = ""): TensorType =
    signature(signature).input(inputName).type()

  /** Returns an output's type, as [getInputTensorType] does an input's. */
  public fun getOutputTensorType(outputName: String, signature: String = ""): TensorType =
    signature(signature).output(outputName).type()

  /** Runs, and returns the outputs in new buffers, which the caller should close. */
  @JvmOverloads
  @Throws(LiteRtException::class)
  public fun run(inputs: List<TensorBuffer>, signatureIndex: Int = 0): List<TensorBuffer> =
    runToNewBuffers(signature(signatureIndex), inputs)

  /** Runs, and returns the outputs in new buffers, which the caller should close. */
  @Throws(LiteRtException::class)
  public fun run(inputs: List<TensorBuffer>, signature: String): List<TensorBuffer> =
    runToNewBuffers(signature(signature), inputs)

  /**
   * Runs into the given [outputs], which must be distinct and large enough. A buffer that is among
   * the [inputs] too is updated in place. An input follows its buffer in open dimensions.
   */
  @JvmOverloads
  @Throws(LiteRtException::class)
  public fun run(inputs: List<TensorBuffer>, outputs: List<TensorBuffer>, signatureIndex: Int = 0) {
    runLists(signature(signatureIndex), inputs, outputs)
  }

  /** Runs into the given [outputs], as the form with an index does. */
  @Throws(LiteRtException::class)
  public fun run(inputs: List<TensorBuffer>, outputs: List<TensorBuffer>, signature: String) {
    runLists(signature(signature), inputs, outputs)
  }

  /**
   * Runs on buffers by name. Every output must be there, and unknown names are ignored. An input
   * that is left out has the buffer that it was last given, even if that is closed by now.
   */
  @Throws(LiteRtException::class)
  public fun run(
    inputs: Map<String, TensorBuffer>,
    outputs: Map<String, TensorBuffer>,
    signature: String = "",
  ) {
    val chosen = signature(signature)
    running({ inputs.values + outputs.values }) { chosen.run(inputs, outputs) }
  }

  override fun destroy() {
    engine.close()
  }

  @JvmSynthetic
  internal fun resize(inputName: String, shape: IntArray, signature: String) {
    val input = signature(signature).input(inputName)
    whileOpen(Status.ErrorInvalidArgument, "Failed to resize the input") { input.resize(shape) }
  }

  private fun signature(index: Int): Signature {
    assertNotDestroyed()
    return signatures.getOrNull(index)
      ?: throw LiteRtException(
        Status.ErrorIndexOOB,
        "Signature index $index is out of range: the model has ${signatures.size}.",
      )
  }

  private fun signature(key: String): Signature {
    assertNotDestroyed()
    return signaturesByKey[key]
      ?: throw LiteRtException(
        Status.ErrorNotFound,
        "Signature not found: $key. The model has ${signatures.map { it.key }}.",
      )
  }

  private fun createBuffers(ports: List<Port>): List<TensorBuffer> =
    whileOpen(Status.ErrorRuntimeFailure, "Failed to create a tensor buffer") {
      ports.newBuffers(isResult = false)
    }

  private fun requirements(port: Port): TensorBufferRequirements =
    whileOpen(Status.ErrorRuntimeFailure, "Failed to get buffer requirements") {
      TensorBufferRequirements(listOf(TensorBufferType.HostMemory), port.numBytes(), emptyList())
    }

  private fun runLists(chosen: Signature, inputs: List<TensorBuffer>, outputs: List<TensorBuffer>) =
    running({ inputs + outputs }) { chosen.run(inputs, outputs) }

  private fun runToNewBuffers(chosen: Signature, inputs: List<TensorBuffer>): List<TensorBuffer> =
    running({ inputs }) {
      chosen.run(inputs, null)
      chosen.outputs.newBuffers(isResult = true)
    }

  /** Another thread may close the model, or one of the [buffers], just as the run starts. */
  private inline fun <T> running(buffers: () -> List<TensorBuffer>, run: () -> T): T =
    onRefusal({ synchronized(engine, run) }) { refusal ->
      assertNotDestroyed()
      buffers().forEach { it.checkOpen() }
      refusal.asLiteRt(Status.ErrorRuntimeFailure, "Failed to invoke the compiled model")
    }

  /**
   * How to load a model. [create] reads them once. The model runs on the CPU whichever accelerators
   * they name, but they must name one.
   */
  public class Options(accelerators: Set<Accelerator>) {
    @get:JvmSynthetic internal val accelerators = accelerators.toSet()

    /** Ferrolite's own additions. */
    @get:JvmSynthetic @set:JvmSynthetic internal var attachments = emptyList<Attachment>()

    /** Holds the number of threads. */
    public var cpuOptions: CpuOptions? = null

    /** Ignored. */
    public var gpuOptions: GpuOptions? = null

    /** Ignored. */
    public var qualcommOptions: QualcommOptions? = null

    /** Takes the accelerators one by one. */
    public constructor(vararg accelerators: Accelerator) : this(accelerators.toSet())

    /** Holds the default. */
    public companion object {
      /** The default. It is one shared instance, so a change to it reaches every later model. */
      @JvmStatic public val CPU: Options = Options(Accelerator.CPU)
    }
  }

  /**
   * Options for the CPU.
   *
   * @property numThreads the number of threads, the caller's included. The default is one, or one
   *   for each big core if the options name the GPU or the NPU
   * @property xnnPackFlags ignored
   * @property xnnPackWeightCachePath ignored
   */
  public data class CpuOptions(
    val numThreads: Int? = null,
    val xnnPackFlags: Int? = null,
    val xnnPackWeightCachePath: String? = null,
  )

  /** Options for a GPU. All are ignored. */
  public data class GpuOptions(
    val constantTensorSharing: Boolean? = null,
    val infiniteFloatCapping: Boolean? = null,
    val allowSrcQuantizedFcConvOps: Boolean? = null,
    val precision: Precision? = null,
    val bufferStorageType: BufferStorageType? = null,
    val preferTextureWeights: Boolean? = null,
    val serializationDir: String? = null,
    val modelCacheKey: String? = null,
    val serializeProgramCache: Boolean? = null,
    val serializeExternalTensors: Boolean? = null,
    val externalTensorsMode: Boolean? = null,
    val externalTensorPattern: String? = null,
    val backend: Backend? = null,
    val priority: Priority? = null,
    val numStepsOfCommandBufferPreparations: Int? = null,
  ) {
    /** The width of floats. Its [value] is the ordinal. */
    public enum class Precision(public val value: Int) {
      DEFAULT(0),
      FP16(1),
      FP32(2),
      FP16_WITH_FP32_ACCUM(3),
    }

    /** How tensors are stored. Its [value] is the ordinal. */
    public enum class BufferStorageType(public val value: Int) {
      DEFAULT(0),
      BUFFER(1),
      TEXTURE_2D(2),
    }

    /** The GPU's interface. Its [value] is the ordinal. */
    public enum class Backend(public val value: Int) {
      AUTOMATIC(0),
      OPENCL(1),
      @Deprecated("LiteRT deprecates it.") WEBGPU(2),
      OPENGL(3),
    }

    /** The priority of the GPU's queue. Its [value] is the ordinal. */
    public enum class Priority(public val value: Int) {
      DEFAULT(0),
      LOW(1),
      NORMAL(2),
      HIGH(3),
    }
  }

  /** Options for Qualcomm's NPUs. All are ignored. */
  public data class QualcommOptions(
    val logLevel: LogLevel? = null,
    @Deprecated("LiteRT deprecates it.") val useHtpPreference: Boolean? = null,
    @Deprecated("LiteRT deprecates it.") val useQint16AsQuint16: Boolean? = null,
    val enableWeightSharing: Boolean? = null,
    val dumpTensorIds: List<Int>? = null,
    val useConvHmx: Boolean? = null,
    val useFoldRelu: Boolean? = null,
    val htpPerformanceMode: HtpPerformanceMode? = null,
    val profiling: Profiling? = null,
    val irJsonDir: String? = null,
    val dlcDir: String? = null,
    val vtcmSize: Int? = null,
    val numHvxThreads: Int? = null,
    val optimizationLevel: OptimizationLevel? = null,
  ) {
    /** How much is logged. Its [value] is the ordinal. */
    public enum class LogLevel(public val value: Int) {
      OFF(0),
      ERROR(1),
      WARN(2),
      INFO(3),
      VERBOSE(4),
      DEBUG(5),
    }

    /** How much is timed. Its [value] is the ordinal. */
    public enum class Profiling(public val value: Int) {
      OFF(0),
      BASIC(1),
      DETAILED(2),
      LINTING(3),
      OPTRACE(4),
    }

    /** What the compiler favours. Its [value] is the ordinal. */
    public enum class OptimizationLevel(public val value: Int) {
      HTP_OPTIMIZE_FOR_INFERENCE(0),
      HTP_OPTIMIZE_FOR_PREPARE(1),
      HTP_OPTIMIZE_FOR_INFERENCE_O3(2),
    }

    /** The trade of power for speed. Its [value] is the ordinal. */
    public enum class HtpPerformanceMode(public val value: Int) {
      DEFAULT(0),
      SUSTAINED_HIGH_PERFORMANCE(1),
      BURST(2),
      HIGH_PERFORMANCE(3),
      POWER_SAVER(4),
      LOW_POWER_SAVER(5),
      HIGH_POWER_SAVER(6),
      LOW_BALANCED(7),
      BALANCED(8),
      EXTREME_POWER_SAVER(9),
    }
  }

  /** Loads models. */
  public companion object {
    /** Loads a `.tflite` file, or the model in a `.litertlm` or `.task` file. */
    @JvmStatic
    @JvmOverloads
    @Throws(LiteRtException::class)
    public fun create(
      filePath: String,
      options: Options = Options.CPU,
      optionalEnv: Environment? = null,
    ): CompiledModel {
      optionalEnv?.checkOpen()
      val loader = Loader(options)
      return loader.compile(loader.open(filePath), ::CompiledModel)
    }

    /** Loads a model from an Android app's assets, where it may be compressed. */
    @JvmSynthetic // Only on a desktop: see android.gradle.
    @JvmStatic
    @JvmOverloads
    @Throws(LiteRtException::class)
    public fun create(
      assetManager: AssetManager,
      assetName: String,
      options: Options = Options.CPU,
      optionalEnv: Environment? = null,
    ): CompiledModel {
      optionalEnv?.checkOpen()
      val loader = Loader(options)
      val file = loader.wrap(readAsset(assetManager, assetName), assetName)
      return loader.compile(file, ::CompiledModel)
    }
  }
}
