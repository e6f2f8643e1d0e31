import java.net.URI;

/** Prints what a URL answers, with the JVM's default proxy and trust store. */
class Get {
    public static void main(String[] arguments) throws Exception {
        URI.create(arguments[0]).toURL().openStream().transferTo(System.out);
    }
}
