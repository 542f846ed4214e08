"""The knowledge base, wired into runs: what is learned from them, what agents are told, and Vannevar."""
