/* What `devmem run --check` and the checker in the program's processes tell each other. */
#ifndef DM_PLUGIN_CHECKER_RUN_RECORDS_H
#define DM_PLUGIN_CHECKER_RUN_RECORDS_H

/*
 * Names a file to which every process appends whole lines. Tabs separate the fields, so a tab or a
 * newline inside one has become a space. The bytes need not be UTF-8. Unknown lines are skipped.
 */
#define DM_RUN_RECORDS_VARIABLE "DEVMEM_RUN_RECORDS"

/*
 * finding  error|warning  KIND  RANK  SUPPRESSION  MESSAGE  {ROLE  FUNCTION  FILE  LINE}...
 *
 * RANK is the MPI rank, or empty. SUPPRESSION is the number of the rule that silenced the finding,
 * from 1, or else 0, and then the checker has printed it. The main place comes first. ROLE is a
 * phrase such as "mapped here". FILE is a full path, or empty with a LINE of 0.
 */
#define DM_RECORD_FINDING "finding"
#define DM_RECORD_ERROR "error"
#define DM_RECORD_WARNING "warning"

/* The process ran a kernel on an emulated device. */
#define DM_RECORD_KERNEL "kernel"

/* The process has OpenACC code. */
#define DM_RECORD_OPENACC "openacc"

/* The checker ended the process after an error, with status 1. */
#define DM_RECORD_STOPPED "stopped"

/* Holds the rules for dm_suppression_find(): a line "KIND<tab>PATTERN\n" for each. */
#define DM_RUN_SUPPRESSIONS_VARIABLE "DEVMEM_RUN_SUPPRESSIONS"

#endif
