# The kit: a relocatable folder that tests devmem on a GPU node. See docs/gpu-node.md.
