"""The running emulator: its lock and its time, its controls, and the transports in front of them."""
