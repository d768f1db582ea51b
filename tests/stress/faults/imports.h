/*
 * Redirecting one loaded library's calls to other libraries, by rewriting its table of imports.
 * Nobody else's calls change, tail calls are caught too, and a sanitizer still sees the real ones.
 */
#ifndef FAULTS_IMPORTS_H
#define FAULTS_IMPORTS_H

typedef void (*any_function)(void);

/* `choose` gives an import's replacement, or NULL to leave it. */
void redirect_imports(const char *soname, any_function (*choose)(const char *name));

#endif
