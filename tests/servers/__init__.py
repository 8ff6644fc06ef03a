"""Real servers on the loopback address, and a faulty link to put in front of them."""
