"""The section that version 1 shared among four add-ons. Their URNs keep them in it."""

from gpufleet.fleet.addon import Section

NODE_SERVICES = Section("node-services", "NodeServices")
