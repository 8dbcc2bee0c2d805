#include "unit.h"

TEST(context_goes_in_front_and_the_kind_stays)
{
    struct error err;
    error_fill(&err, ERROR_NOT_FOUND, "no user %s", "x");
    assert_error(error_wrap(&err, "starting"), err, ERROR_NOT_FOUND, "starting: no user x");
}

TEST(errno_decides_the_kind_only_for_a_path_that_the_caller_chose)
{
    struct error err;
    errno = ENOENT;
    assert_error(error_path(&err, "opening"), err, ERROR_NOT_FOUND, "opening: no such file");
    errno = ENOENT;
    assert_error(error_system(&err, "opening"), err, ERROR_INTERNAL, "opening: no such file");
}

TEST(a_long_context_does_not_push_out_the_cause)
{
    struct error err;
    errno = EDQUOT;
    assert_error(error_path(&err, "writing %4000s", "x"), err, ERROR_NO_SPACE, "quota exceeded");
}
