#include "unit.h"

#include "base/text.h"
#include "guest/path.h"

static const struct account user = {.name = "user", .home = "/home/user/"};

static struct path resolve(const char *given)
{
    struct error err;
    struct path path = {""};
    assert_int_equal(path_resolve(&user, given, &path, &err), 0);
    return path;
}

TEST(a_path_starts_from_home_unless_it_is_absolute)
{
    static const struct {
        const char *given, *expected;
    } examples[] = {
        {NULL, "/home/user"},
        {"", "/home/user"},
        {"~", "/home/user"},
        {"~/a", "/home/user/a"},
        {"a/~", "/home/user/a/~"},
        {"../a", "/home/a"},
        {"/", "/"},
        {"//a/./b//", "/a/b"},
        {"/../../a", "/a"},
        {"/a/.../..b/.c", "/a/.../..b/.c"},
    };
    foreach_case (example, examples)
        assert_string_equal(resolve(example->given).text, example->expected);
}

TEST(another_users_home_is_refused)
{
    struct error err;
    struct path path;
    assert_error(path_resolve(&user, "~root/a", &path, &err), err, ERROR_INVALID, "~root/a");
}

TEST(a_path_fills_path_max_and_no_more)
{
    struct error err;
    char given[PATH_MAX + 1] = "/";
    memset(given + 1, 'a', PATH_MAX - 2);
    struct path path = resolve(given);
    assert_false(path_append(&path, "b"));
    assert_string_equal(path.text, given);

    given[PATH_MAX - 1] = 'a';
    assert_error(path_resolve(&user, given, &path, &err), err, ERROR_INVALID, "longer than");
}

TEST(any_path_comes_out_absolute_and_plain)
{
    static const char *const pieces[] = {"/", "/", ".", "..", "a", "≤", NULL};
    for (int round = 0; round < ROUNDS; round++) {
        auto_buf struct buf given = BUF(KIB), closed = BUF(KIB);
        any_pieces(&given, 20, pieces);
        struct path path = resolve(given.data);
        assert_int_equal(path.text[0], '/');
        assert_string_equal(resolve(path.text).text, path.text);

        buf_printf(&closed, "%s/", text_equal(path.text, "/") ? "" : path.text);
        assert_null(strstr(closed.data, "//"));
        assert_null(strstr(closed.data, "/./"));
        assert_null(strstr(closed.data, "/../"));
    }
}

TEST(the_root_has_a_name_that_can_be_opened)
{
    struct path path = resolve("/");
    assert_string_equal(path_name(&path), ".");
    assert_true(path_append(&path, "etc"));
    assert_string_equal(path.text, "/etc");
    assert_string_equal(path_name(&path), "etc");
}

TEST(ordinary_links_are_followed_but_not_those_to_descriptors)
{
    int dir = unit_scratch_dir();
    assert_int_equal(symlink(".", "link"), 0);
    auto_fd int ordinary = path_open(dir, "link", O_RDONLY);
    assert_true(ordinary >= 0);
    assert_int_equal(path_open(AT_FDCWD, file_fd_path(dir, NULL).text, O_RDONLY), -1);
    assert_int_equal(errno, ELOOP);
}

TEST(missing_parents_are_made_only_for_an_owner)
{
    struct error err;
    struct path path;
    struct account me = {.uid = getuid(), .gid = getgid()};
    unit_scratch_dir();
    assert_non_null(getcwd(me.home, sizeof me.home));
    assert_int_equal(path_resolve(&me, "a/b/file", &path, &err), 0);

    assert_error(path_open_parent(&path, NULL, &err), err, ERROR_NOT_FOUND, "/a/b");
    auto_fd int parent = path_open_parent(&path, &me, &err);
    assert_int_equal(mkfifoat(parent, "file", 0600), 0);
    assert_int_equal(access("a/b/file", F_OK), 0);
}
