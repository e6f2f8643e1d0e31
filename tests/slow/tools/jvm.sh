# A JDK, which runs a program from its source.
command -v javac >/dev/null || { apt-get update -qq && apt-get install -y -qq default-jdk-headless; }
mkdir -p "$1"
