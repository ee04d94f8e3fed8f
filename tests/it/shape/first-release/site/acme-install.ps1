# acme has no Windows build.
