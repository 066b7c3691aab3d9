"""The classes that authors extend, each with the driver that takes it through a call."""
