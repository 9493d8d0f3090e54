package raftline.yarn;

import java.nio.file.Files;
import java.nio.file.Paths;
import org.apache.hadoop.conf.Configuration;

/**
 * Records the outcome of a driver whose JVM ended before {@link Driver} could, as with {@code System.exit}.
 * Only the container's shell sees that exit code, so it runs this class with it.
 */
public final class Exit {
  static final int KILLED = 128 + 9;
  private static final int TERMINATED = 128 + 15;
  /** Spark's exit code for an application master that the ResourceManager no longer knows or answers. */
  private static final int CUT_OFF = 12;

  private Exit() {}

  /** A driver that was stopped from outside has no outcome of its own: it is lost, not failed. */
  static boolean bySignal(int exitCode) {
    return exitCode == KILLED || exitCode == TERMINATED;
  }

  public static void main(String[] arguments) throws Exception {
    int exitCode = Integer.parseInt(arguments[0]);
    boolean interrupted = Files.exists(Paths.get(Driver.INTERRUPTED));
    if (bySignal(exitCode) || (interrupted && (exitCode == CUT_OFF || exitCode == 0))) {
      return;
    }
    Configuration conf = Gate.configuration();
    long startedMs = Long.parseLong(Files.readAllLines(Paths.get(Driver.RUNNING)).get(0));
    String error = interrupted ? "Spark's application master gave up on the job" : "";
    Launch launch = new Launch(conf);
    // A call to a lost file system can block for minutes, and the container's shell waits for this.
    Gate.repeat("raftline-deadline", Long.parseLong(launch.one("lease_ms")), () -> Runtime.getRuntime().halt(1));
    new Gate(launch, conf).record(exitCode, startedMs, error);
  }
}
