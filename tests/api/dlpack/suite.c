#include "child.h"
#include "tensors.h"

int main(int argc, char **argv)
{
    static const struct child_role roles[] = {CHILD_ROLE(delete_in_child_and_at_exit)};
    child_dispatch(argc, argv, roles, COUNT_OF(roles));
    fixture_start();
    const int failed = test_export() + test_import() + test_lifetime();
    return failed != 0;
}
