#include "unit.h"

#include <sys/resource.h>

#include "base/file.h"

static void make_file(int dir, const char *name, const char *text)
{
    struct error err;
    assert_int_equal(file_replace(dir, name, text, strlen(text), &err), 0);
}

static int make_dir(int dir, const char *name)
{
    struct error err;
    int made = file_make_dir(dir, name, 0755, &err);
    assert_true(made >= 0);
    return made;
}

static bool exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

static void assert_removes(const char *name)
{
    struct error err;
    assert_int_equal(file_remove_tree(unit_scratch_dir(), name, &err), 0);
    assert_false(exists(name));
}

TEST(a_replaced_file_is_private_and_leaves_no_draft)
{
    struct error err;
    struct stat status;
    int dir = unit_scratch_dir();
    make_file(dir, "key", "a long first version");
    make_file(dir, "key", "second");

    auto_buf struct buf text = BUF(KIB);
    assert_int_equal(file_read(dir, "key", &text, &err), 0);
    assert_string_equal(buf_str(&text), "second");
    assert_int_equal(stat("key", &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);

    auto_dir DIR *listing = file_list(dir);
    assert_string_equal(file_next_name(listing), "key");
    assert_null(file_next_name(listing));
}

TEST(reading_stops_at_the_limit_even_if_the_file_has_no_end)
{
    struct error err;
    auto_buf struct buf text = BUF(MIB);
    assert_error(file_read(AT_FDCWD, "/dev/zero", &text, &err), err, ERROR_TOO_LARGE, "1 MiB");
}

TEST(a_path_beneath_a_directory_cannot_leave_it_or_cross_a_link)
{
    static const char *const refused[] = {"../outside", "/etc/passwd", "link"};
    auto_fd int dir = make_dir(unit_scratch_dir(), "dir");
    make_file(unit_scratch_dir(), "outside", "");
    make_file(dir, "inside", "");
    assert_int_equal(symlink("inside", "dir/link"), 0);

    auto_fd int control = file_open_beneath(dir, "inside", O_RDONLY, 0);
    assert_true(control >= 0);
    foreach_case (path, refused)
        assert_int_equal(file_open_beneath(dir, *path, O_RDONLY, 0), -1);
}

TEST(removing_takes_a_lone_file_and_accepts_a_missing_one)
{
    make_file(unit_scratch_dir(), "file", "");
    assert_removes("file");
    assert_removes("file");
}

TEST(removing_follows_no_link)
{
    auto_fd int kept = make_dir(unit_scratch_dir(), "kept");
    make_file(kept, "file", "");
    assert_int_equal(mkdir("tree", 0755), 0);
    assert_int_equal(symlink("../kept", "tree/link"), 0);
    assert_int_equal(symlink("kept", "link"), 0);

    assert_removes("tree");
    assert_removes("link");
    assert_true(exists("kept/file"));
}

TEST(removing_copes_with_more_levels_than_descriptors_or_path_max)
{
    auto_fd int dir = make_dir(unit_scratch_dir(), "deep");
    for (int level = 0; level < 1000; level++) {
        auto_fd int above = dir;
        dir = make_dir(above, "next-level");
    }

    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, usual.rlim_max}), 0);
    assert_removes("deep");
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &usual), 0);
}

static void grow_any_tree(int parent, const char *name, int depth)
{
    auto_fd int dir = make_dir(parent, name);
    for (char child[] = "a"; child[0] < 'e'; child[0]++) {
        size_t kind = any_below(4);
        if (kind == 0)
            assert_int_equal(mkfifoat(dir, child, 0600), 0);
        else if (kind == 1)
            assert_int_equal(symlinkat("..", dir, child), 0);
        else if (depth > 0)
            grow_any_tree(dir, child, depth - 1);
    }
}

TEST(removing_any_tree_spares_its_neighbour)
{
    make_file(unit_scratch_dir(), "neighbour", "");
    for (int round = 0; round < 20; round++) {
        grow_any_tree(unit_scratch_dir(), "tree", 4);
        assert_removes("tree");
        assert_true(exists("neighbour"));
    }
}
