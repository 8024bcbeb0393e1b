package com.google.ai.edge.litert

import dev.ferrolite.internal.Engine
import dev.ferrolite.internal.ModelFile
import dev.ferrolite.internal.Settings
import java.io.File
import java.nio.ByteBuffer

/** Takes a model from its file to an engine, by options as they are now. */
internal class Loader(options: CompiledModel.Options) {
  private val accelerators = options.accelerators - Accelerator.NONE
  private val attachments = options.attachments
  private val absent = accelerators - Accelerator.CPU
  private val threads = options.cpuOptions?.numThreads

  fun open(path: String): ModelFile {
    val file = File(path)
    val status =
      if (file.isFile && file.canRead()) Status.ErrorInvalidFlatbuffer else Status.ErrorFileIO
    return onRefusal({ ModelFile.open(file.absolutePath, attachments) }) {
      it.asLiteRt(status, "Failed to load model from file")
    }
  }

  fun wrap(asset: ByteBuffer, name: String): ModelFile =
    onRefusal({ ModelFile.wrap(asset, attachments) }) {
      it.asLiteRt(Status.ErrorInvalidFlatbuffer, "Failed to load model from asset $name")
    }

  /** Closes the [file], of which the engine keeps what it needs. */
  fun compile(
    file: ModelFile,
    newModel: (Engine, List<Signature>) -> CompiledModel,
  ): CompiledModel = file.use {
    checkAccelerators()
    val engine =
      onRefusal({ newEngine(file) }) { it.asLiteRt(Status.ErrorCompilation, COMPILE_FAILURE) }
    newModel(engine, Signature.readAll(file, engine))
  }

  private fun checkAccelerators() {
    if (accelerators.isEmpty()) {
      throw LiteRtException(
        Status.ErrorInvalidArgument,
        "$COMPILE_FAILURE: the options name no accelerator. Add Accelerator.CPU.",
      )
    }
    if (absent.isNotEmpty()) {
      val names = absent.joinToString(" or ")
      Engine.LOGGER.warning("Ferrolite does not use the $names: the model runs on the CPU.")
    }
  }

  private fun newEngine(file: ModelFile): Engine {
    val settings = Settings()
    attachments.forEach(settings::apply)
    return Engine(file, settings, threads ?: if (absent.isEmpty()) 1 else Engine.bigCores())
  }
}

private const val COMPILE_FAILURE = "Failed to compile model"
