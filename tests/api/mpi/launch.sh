#!/bin/sh
# Starts ranks on this machine alone, also as root and with more ranks than cores.
# Usage: launch.sh RANKS PROGRAM [ARG...], with MPIEXEC naming the launcher if it is not mpiexec.
set -eu

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
export OMPI_MCA_plm_rsh_agent=false
export HYDRA_LAUNCHER=fork UCX_TLS=self,sm # the same for MPICH
# Ranks that spin would starve the tests that run beside them.
export OMPI_MCA_mpi_yield_when_idle="${OMPI_MCA_mpi_yield_when_idle-1}" OMP_WAIT_POLICY=passive
export OMPI_MCA_hwloc_base_binding_policy="${OMPI_MCA_hwloc_base_binding_policy-none}"
# Open MPI leaks, from modules that it has unloaded by then, so no suppression can name them.
export ASAN_OPTIONS="${ASAN_OPTIONS-}:detect_leaks=0"

# Jobs of Open MPI share a folder, and one can fail to start while another is making or removing it.
own_folder=$(mktemp -d)
trap 'rm -rf "$own_folder"' EXIT
export OMPI_MCA_orte_tmpdir_base="$own_folder" PRTE_MCA_prte_tmpdir_base="$own_folder"

"${MPIEXEC:-mpiexec}" -n "$@"
