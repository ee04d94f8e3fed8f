# These tests run no installer.
