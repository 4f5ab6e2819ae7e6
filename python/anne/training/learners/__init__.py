"""After the loop: an audit of the labels, cheap rivals to the network, and a blend of them all."""
