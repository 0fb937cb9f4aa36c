// Uses the CPU in hotMethod under outerMethod, speaking the protocol of workload.h.
public class Hot {
  static int hotMethod(int seed) {
    for (int turn = 0; turn < 10_000; ++turn) seed = seed * 31 + (turn ^ seed >> 3);
    return seed;
  }

  static int outerMethod(int calls) {
    int seed = 0;
    for (int call = 0; call < calls; ++call) seed = hotMethod(seed);
    return seed;
  }

  public static void main(String[] arguments) throws java.io.IOException {
    for (int round = 0; round < 500; ++round) outerMethod(2);
    System.out.println("ready");
    System.in.read();
    int seed = outerMethod(30_000);
    System.out.print("truth {\"seed\": ");
    System.out.print(seed);
    System.out.println("}");
  }
}
