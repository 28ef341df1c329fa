/* sweep.c - runs a command again and again, with another of its calls failing each time.
 *
 *   sweep FIRST STRIDE COMMAND [ARG]...
 *
 * The first run has no failure and must succeed. Then call FIRST fails, then FIRST + STRIDE and so
 * on, until a run has no such call. Each run starts in an empty directory, made below this one.
 */
#include "test/inject/tally.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static tally *shared;
static unsigned deadline = 60;

static void on_alarm(int signal)
{
    (void)signal;
    alarm(1); /* in case this one came between two waits */
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void make_empty(const char *directory)
{
    nftw(directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    if (mkdir(directory, 0700) != 0)
        err(2, "%s", directory);
}

static void show_file(const char *name)
{
    FILE *file = fopen(name, "r");
    char line[512];
    for (int count = 0; file && count < 30 && fgets(line, sizeof line, file); count++)
        printf("    %s", line);
    if (file)
        fclose(file);
}

static void show_stack(void)
{
    char addresses[sizeof shared->stack / sizeof *shared->stack][24];
    char *argv[sizeof addresses / sizeof *addresses + 4] = { "addr2line", "-fspe",
                                                             shared->program };
    for (unsigned i = 2; i < shared->depth; i++) /* the first two are the shim's */
        snprintf(argv[i + 1] = addresses[i], sizeof *addresses, "%jx", (uintmax_t)shared->stack[i]);
    fflush(stdout);
    if (shared->depth > 2 && fork() == 0) {
        execvp(argv[0], argv);
        _exit(127);
    }
    wait(NULL);
}

/* We are the subreaper, so whatever is left comes to us, a generation at a time. */
static void kill_descendants(void)
{
    do {
        glob_t processes;
        if (glob("/proc/[0-9]*", 0, NULL, &processes) != 0)
            errx(2, "cannot list the processes");
        for (size_t i = 0; i < processes.gl_pathc; i++) {
            pid_t pid = (pid_t)strtol(processes.gl_pathv[i] + strlen("/proc/"), NULL, 10);
            if (waitid(P_PID, (id_t)pid, &(siginfo_t){ 0 }, WEXITED | WNOHANG | WNOWAIT) == 0)
                kill(pid, SIGKILL);
        }
        globfree(&processes);
    } while (wait(NULL) > 0);
}

/* Returns what was wrong with the run, or NULL. */
static const char *run(char **command, int *result)
{
    fflush(stdout);
    pid_t first = fork();
    if (first == 0) {
        if (freopen("/dev/null", "r", stdin) && freopen("said", "w", stderr) && chdir("work") == 0)
            execvp(command[0], command);
        _exit(127);
    }
    bool crashed = false;
    *result = -1;
    alarm(deadline);
    int status;
    for (pid_t pid; (pid = wait(&status)) > 0;) {
        int code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        crashed = crashed || is_crash(code - 128);
        if (pid == first)
            *result = code;
    }
    bool all_gone = errno == ECHILD;
    alarm(0);
    if (!all_gone) {
        kill_descendants();
        return *result < 0 ? "it hangs" : "a process is left";
    }
    struct stat said;
    if (crashed)
        return "it crashes";
    if (rmdir("found") != 0)
        return "see below";
    if (rmdir("tmp") != 0)
        return "a temporary file is left";
    if (*result != 0 && (stat("said", &said) != 0 || said.st_size == 0))
        return "it fails without a word";
    if (*result != 0 && !*shared->function)
        return "it fails though no call did";
    return NULL;
}

static void show_fault(const char *fault, int result)
{
    printf("call %u (%s), status %d: %s\n", shared->doomed, shared->function, result, fault);
    show_file("said");
    glob_t found;
    if (glob("found/*", 0, NULL, &found) == 0) {
        for (size_t i = 0; i < found.gl_pathc; i++)
            show_file(found.gl_pathv[i]);
        globfree(&found);
    }
    show_stack();
}

static void set_path(const char *variable, const char *before, const char *after)
{
    char here[2048], value[4096];
    if (!getcwd(here, sizeof here))
        err(2, "getcwd");
    snprintf(value, sizeof value, "%s%s%s", before, here, after);
    setenv(variable, value, 1);
}

int main(int argc, char **argv)
{
    unsigned first = argc > 3 ? (unsigned)strtoul(argv[1], NULL, 10) : 0;
    unsigned stride = argc > 3 ? (unsigned)strtoul(argv[2], NULL, 10) : 0;
    if (!first || !stride)
        errx(2, "usage: sweep FIRST STRIDE COMMAND [ARG]...");
    if (getenv("DEADLINE"))
        deadline = (unsigned)strtoul(getenv("DEADLINE"), NULL, 10);
    int file = open("tally", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (shared == MAP_FAILED || ftruncate(file, sizeof *shared) != 0 ||
        prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
        err(2, "cannot prepare");
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL);
    set_path("TEST_INJECT", "", "");
    set_path("HOME", "", "/work");
    set_path("TMPDIR", "", "/tmp");
    set_path("ASAN_OPTIONS", "log_path=", "/found/sanitizer");
    set_path("UBSAN_OPTIONS", "print_stacktrace=1:log_path=", "/found/sanitizer");

    unsigned survived = 0, refused = 0, faults = 0;
    for (unsigned doomed = 0;; doomed = doomed ? doomed + stride : first) {
        *shared = (tally){ .doomed = doomed };
        make_empty("work");
        make_empty("tmp");
        make_empty("found");
        int result;
        const char *fault = run(argv + 3, &result);
        if (fault) {
            show_fault(fault, result);
            faults++;
        } else if (*shared->function) {
            ++*(result == 0 ? &survived : &refused);
        }
        if (doomed ? !*shared->function : fault != NULL)
            break;
    }
    printf("%u calls: %u failures were overcome, %u gave a clean error, %u went wrong\n",
           shared->calls, survived, refused, faults);
    return faults > 0 || survived + refused == 0;
}
