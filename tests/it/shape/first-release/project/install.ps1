# {{ project }} has no Windows build.
