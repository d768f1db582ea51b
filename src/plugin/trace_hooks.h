/*
 * Watching the program's directives for a trace. The program's own imports of libgomp's entries are
 * redirected once a trace has started, so a run with no trace calls libgomp as it always does.
 */
#ifndef DM_PLUGIN_TRACE_HOOKS_H
#define DM_PLUGIN_TRACE_HOOKS_H

/* Starts to watch every loaded file that uses libgomp. libgomp's lock must not be held. */
void dm_trace_watch_directives(void);

/* Also watches the files that were loaded since. It can be called with libgomp's lock held. */
void dm_trace_watch_new_files(void);

/* Has a `destroy` event recorded if the program frees the memory that starts there. */
void dm_trace_watch_array(const void *host);

#endif
