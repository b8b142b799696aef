/** The names of the accessors start with "just". */
public class Accessors extends java.awt.Point {
    private static final long serialVersionUID = 1;
    static int shared;
    long count;
    Accessors next;

    long justGets() { return count; }
    void justSets(long value) { count = value; }
    void justClears() { next = null; }
    boolean justTests() { return next != null; }
    void justReturns() {}
    static int justAdds(int a, int b) { return a + b; }

    long getsOfAnother(Accessors other) { return other.count; }
    long getsOfNext() { return next.count; }
    long getsOfEither(boolean own, Accessors other) { return (own ? other : this).count; }
    void setsOfAnother(Accessors other) { other.next = this; }
    void setsOfEither(boolean own, Accessors other) { (own ? other : this).next = null; }
    static long getsOfArgument(Accessors other) { return other.count; }
    int getsInherited() { return x; }
    int getsStatic() { return shared; }
    synchronized long locks() { return count; }
    long divides(long by) { return count / by; }
    void loops() { while (next == null) {} }
    long calls() { return justGets(); }
}
