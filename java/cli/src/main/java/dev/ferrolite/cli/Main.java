package dev.ferrolite.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.PrintWriter;
import org.tensorflow.lite.TensorFlowLite;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.ScopeType;

/** The {@code ferrolite} command. */
@Command(
    name = "ferrolite",
    description = "Runs and examines TensorFlow Lite models.",
    subcommands = {
      ClassifyCommand.class,
      RunCommand.class,
      BenchCommand.class,
      ProfileCommand.class,
      InspectCommand.class,
      GraphCommand.class,
      CheckCommand.class
    },
    mixinStandardHelpOptions = true,
    versionProvider = Main.Version.class,
    scope = ScopeType.INHERIT,
    exitCodeListHeading = "%nExit status:%n",
    exitCodeList = {
      "0:Success.",
      "1:The model cannot run, or does not suit the command.",
      "2:The command line is wrong.",
      "3:A file is missing, unreadable, damaged or cannot be written."
    })
public final class Main {
  static final class Version implements CommandLine.IVersionProvider {
    @Override
    public String[] getVersion() {
      return new String[] {"ferrolite " + TensorFlowLite.runtimeVersion()};
    }
  }

  private Main() {}

  /** Runs a command, and exits with its status. */
  public static void main(String[] args) {
    // JSON and DOT are UTF-8 whatever the locale is.
    PrintWriter out = new PrintWriter(System.out, false, UTF_8);
    System.exit(run(out, new PrintWriter(System.err, true, UTF_8), args));
  }

  static int run(PrintWriter out, PrintWriter err, String... args) {
    try {
      return new CommandLine(new Main())
          .setOut(out)
          .setErr(err)
          .setExpandAtFiles(false)
          .setParameterExceptionHandler((error, arguments) -> report(err, usageFailure(error)))
          .setExecutionExceptionHandler((error, command, parsed) -> report(err, Failure.of(error)))
          .execute(args);
    } catch (UnsatisfiedLinkError | OutOfMemoryError error) {
      return report(err, Failure.of(error));
    } finally {
      out.flush();
    }
  }

  private static Failure usageFailure(ParameterException error) {
    String command = error.getCommandLine().getCommandSpec().qualifiedName();
    return Failure.usage(error.getMessage() + " (see '" + command + " --help')");
  }

  static int report(PrintWriter err, Failure failure) {
    err.println("ferrolite: " + Text.oneLine(failure.getMessage()));
    return failure.status;
  }
}
