/* The cases are one translation unit, since reading the standard headers is most of their cost. */
#include "allocators.hpp"
#include "arrays.hpp"
#include "mappings.hpp"
#include "queues.hpp"
#include "runner.hpp"
