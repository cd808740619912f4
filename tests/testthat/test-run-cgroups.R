# The limits of Linux's control groups, read from mock copies of /proc and /sys.

# `groups` has the lines of /proc/self/cgroup. The other arguments are the lines of files, named by
# their paths below /sys/fs/cgroup.
mock_limits <- function(groups, ...) {
  root <- withr::local_tempdir()
  files <- list(...)
  names(files) <- file.path("sys/fs/cgroup", names(files))
  files[["proc/self/cgroup"]] <- groups
  for (name in names(files)) {
    dir.create(dirname(file.path(root, name)), recursive = TRUE, showWarnings = FALSE)
    writeLines(files[[name]], file.path(root, name))
  }
  cgroup_limits(root)
}

mock_processors <- function(...) mock_limits(...)[["processors"]]
mock_free_bytes <- function(...) mock_limits(...)[["free_bytes"]]
unlimited <- c(processors = Inf, free_bytes = Inf)

test_that("a CPU quota is rounded up to whole processors", {
  quotas <- c("1000 100000", "100000 100000", "100001 100000", "150000 50000", "max 100000")
  found <- vapply(quotas, function(quota) mock_processors("0::/", cpu.max = quota), 0)
  expect_identical(unname(found), c(1, 1, 2, 3, Inf))
})

test_that("in version 2, the tightest quota of a group and its ancestors counts", {
  nested <- function(top, middle, own) {
    mock_processors("0::/user.slice/job 7",
      "cpu.max" = paste(top, 1000), "user.slice/cpu.max" = paste(middle, 1000),
      "user.slice/job 7/cpu.max" = paste(own, 1000),
      "user.slice/job 8/cpu.max" = "1000 1000", "user.slice/job 7/step/cpu.max" = "1000 1000"
    )
  }
  expect_identical(nested("max", "max", 3000), 3)
  expect_identical(nested("max", 4000, "max"), 4)
  expect_identical(nested(5000, 7000, 6000), 5)
  expect_identical(nested("max", "max", "max"), Inf)
})

test_that("in version 1, the quota is that of the cpu controller's group", {
  for (controllers in c("cpu", "cpu,cpuacct", "cpuacct,cpu")) {
    groups <- c("5:cpuset:/other", "4:cpuacct:/other", paste0("3:", controllers, ":/a/b"), "0::/")
    processors <- mock_processors(groups,
      "cpu/a/b/cpu.cfs_quota_us" = "-1", "cpu/a/b/cpu.cfs_period_us" = "100000",
      "cpu/a/cpu.cfs_quota_us" = "125000", "cpu/a/cpu.cfs_period_us" = "50000",
      "cpu/other/cpu.cfs_quota_us" = "1000", "cpu/other/cpu.cfs_period_us" = "100000"
    )
    expect_identical(processors, 3)
  }
})

test_that("an ancestor's quota counts even if the process's own group cannot be read", {
  expect_identical(mock_processors("0::/a/hidden", "a/cpu.max" = "2000 1000"), 2)
})

test_that("a container that is told the host's path finds its own groups", {
  inside <- function(path) {
    mock_processors(paste0("2:cpu:", path),
      "cpu/cpu.cfs_quota_us" = "4000", "cpu/cpu.cfs_period_us" = "1000",
      "cpu/session/cpu.cfs_quota_us" = "2000", "cpu/session/cpu.cfs_period_us" = "1000"
    )
  }
  expect_identical(inside("/docker/0123abcd"), 4)
  expect_identical(inside("/docker/0123abcd/session"), 2)
})

test_that("free memory is the least that any ancestor allows, with file caches as free", {
  version_2 <- mock_free_bytes("0::/a/b",
    "a/b/memory.max" = "5000", "a/b/memory.current" = "1000",
    "a/memory.max" = "9000", "a/memory.current" = "8000", "memory.max" = "max",
    "a/memory.stat" = c("anon 7700", "inactive_file 200", "active_file 100")
  )
  expect_identical(version_2, 9000 - 8000 + 200 + 100)
  version_1 <- mock_free_bytes("4:memory:/a/b",
    "memory/a/b/memory.limit_in_bytes" = "9223372036854771712",
    "memory/a/memory.limit_in_bytes" = "9000", "memory/a/memory.usage_in_bytes" = "8000",
    "memory/a/memory.stat" = c("inactive_file 1", "total_inactive_file 20", "total_active_file 10")
  )
  expect_identical(version_1, 9000 - 8000 + 20 + 10)
  expect_identical(mock_free_bytes("0::/", memory.max = "10", memory.current = "11"), 0)
})

test_that("each controller may use either version", {
  limits <- mock_limits(c("1:memory:/old", "0::/new"),
    "memory/old/memory.limit_in_bytes" = "700", "new/cpu.max" = "2000 1000"
  )
  expect_identical(limits, c(processors = 2, free_bytes = 700))
})

test_that("missing or malformed files set no limit", {
  expect_identical(cgroup_limits(withr::local_tempdir()), unlimited)
  expect_identical(mock_limits(c("", "0", "0:", "1:cpu:/a"), cpu.max = "1 1"), unlimited)
  for (text in c("", "text", "5", "5 0", "-5 1")) {
    expect_identical(mock_limits("0::/", cpu.max = text, memory.max = "text"), unlimited)
  }
  expect_identical(mock_processors(paste0("0::", strrep("/a", 5000)), cpu.max = "2 1"), 2)
})
