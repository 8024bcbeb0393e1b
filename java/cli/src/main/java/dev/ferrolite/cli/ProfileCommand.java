package dev.ferrolite.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.ferrolite.Profiler;
import java.io.File;
import java.io.OutputStreamWriter;
import java.io.Writer;
import org.tensorflow.lite.Interpreter;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** {@code ferrolite profile}. */
@Command(
    name = "profile",
    description = {
      "Prints the time and the kernel of each node.",
      "An input without a file gets made-up values."
    })
final class ProfileCommand implements Runnable {
  @Spec private CommandSpec spec;
  @Mixin private RunOptions options;

  @Option(names = "--runs", paramLabel = "N", description = "How many runs to time. Default: 20.")
  private int runs = 20;

  @Option(
      names = "--trace",
      paramLabel = "FILE",
      description = "Also writes the runs as a JSON trace, which Perfetto opens.")
  private File trace;

  @Override
  public void run() {
    if (runs < 1 || runs > Profiler.MAX_RUNS) {
      throw Failure.usage("--runs must be from 1 to " + Profiler.MAX_RUNS);
    }
    Profiler profiler = new Profiler();
    try (Interpreter interpreter =
        new Interpreter(options.model, options.check().addDelegate(profiler))) {
      Invocation invocation = new Invocation(interpreter, options);
      invocation.inventMissingInputs();
      invocation.run(); // The first run also pays for cold caches and untouched memory.
      profiler.reset();
      for (int run = 0; run < runs; run++) {
        invocation.run();
      }
    }
    spec.commandLine().getOut().print(profiler.table());
    if (trace != null) {
      OutputFiles.write(
          trace,
          out -> {
            Writer text = new OutputStreamWriter(out, UTF_8);
            profiler.writeTrace(text);
            text.flush();
          });
    }
  }
}
