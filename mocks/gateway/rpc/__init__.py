"""From a frame to a call, and on to the handler of its method."""
