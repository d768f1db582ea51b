#include "round_trip.h"

#include <stdio.h>

int main(void)
{
    const char *failure = round_trip();
    puts(failure ? failure : "the number came back");
    return failure != NULL;
}
