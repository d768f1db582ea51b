# The MPI layer, on several ranks of this machine.
