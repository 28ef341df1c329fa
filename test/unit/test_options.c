/* test_options.c - command lines, as typed to mpirun and mpiexec, and the jobs that they mean. */
#include "cli/flags.h"
#include "cli/words.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

/* Each test runs in an empty directory of its own. */
typedef struct fixture {
    char directory[32];
    rte_pool pool;
    rte_options options;
    rte_error error;
} fixture;

static int set_up(void **state)
{
    fixture *f = *state = calloc(1, sizeof *f);
    assert_non_null(f);
    strcpy(f->directory, "/tmp/rte-options-XXXXXX");
    assert_non_null(mkdtemp(f->directory));
    return chdir(f->directory) || setenv("PWD", f->directory, 1) || unsetenv("MPIEXEC_TIMEOUT");
}

static int tear_down(void **state)
{
    fixture *f = *state;
    remove("file");
    int failed = rmdir(f->directory);
    rte_pool_clear(&f->options.pool);
    rte_pool_clear(&f->pool);
    free(f);
    return failed;
}

static void write_file(const char *text)
{
    FILE *file = fopen("file", "w");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

static rte_status parse(fixture *f, const char *line)
{
    rte_strings words = { 0 };
    rte_strings_add(&words, &f->pool, "rterun");
    assert_int_equal(rte_words_split(&words, line, &f->pool, &f->error), RTE_OK);
    rte_pool_clear(&f->options.pool);
    return rte_options_parse(&f->options, (int)words.count, (char **)words.items, &f->error);
}

static const rte_options *options_of(fixture *f, const char *line)
{
    if (parse(f, line))
        fail_msg("%s: %s", line, f->error.text);
    return &f->options;
}

static const rte_spec *spec_of(fixture *f, const char *line)
{
    return &options_of(f, line)->spec;
}

static void assert_refused(fixture *f, const char *line, const char *cause)
{
    if (parse(f, line) != RTE_EINVAL || !strstr(f->error.text, cause))
        fail_msg("%s: expected \"%s\", got \"%s\"", line, cause, f->error.text);
    f->error.text[0] = '\0';
}

/* `expected` has a | after each item. */
static void assert_strings(fixture *f, rte_strings list, const char *expected)
{
    const char *joined = "";
    for (size_t i = 0; i < list.count; i++)
        joined = rte_pool_format(&f->pool, "%s%s|", joined, list.items[i]);
    assert_string_equal(joined, expected);
}

static void assert_hosts(fixture *f, rte_host_list list, const char *expected)
{
    rte_strings names = { 0 };
    for (size_t i = 0; i < list.count; i++)
        rte_strings_add(&names, &f->pool, list.entries[i].name);
    assert_strings(f, names, expected);
}

static void assert_below(fixture *f, const char *path, const char *expected)
{
    assert_string_equal(path, rte_pool_format(&f->pool, "%s/%s", f->directory, expected));
}

static void test_a_bare_program_gets_the_defaults(void **state)
{
    fixture *f = *state;
    const rte_options *options = options_of(f, "prog");
    const rte_spec *spec = &options->spec;
    assert_int_equal(options->action, RTE_ACTION_RUN);
    assert_int_equal(spec->app_count, 1);
    assert_int_equal(spec->apps[0].count, 0);
    assert_string_equal(spec->apps[0].directory, f->directory);
    assert_int_equal(spec->hosts.count, 0);
    assert_int_equal(spec->stdin_rank, 0);
    assert_int_equal(spec->grace_ms, 1000);
    assert_int_equal(spec->timeout_ms, 0);
    assert_null(spec->policy.map_by);
    assert_int_equal(options->settings.host_timeout_ms, 25000);
    assert_int_equal(options->settings.agent.count, 0);
}

static void test_every_spelling_of_the_count_works(void **state)
{
    const char *lines[] = { "-n 3 p", "-np 3 p", "--np 3 p", "-np=3 p", "--n=3 p", "-c 3 p" };
    for (size_t i = 0; i < RTE_COUNT(lines); i++)
        assert_int_equal(spec_of(*state, lines[i])->apps[0].count, 3);
}

static void test_a_bad_count_is_refused(void **state)
{
    assert_refused(*state, "-n two p",
                   "-n: expected a whole number from 0 to 4000000, not \"two\"");
    assert_refused(*state, "-np -1 p", "-np: expected a whole number");
    assert_refused(*state, "-n 4000001 p", "to 4000000");
    assert_refused(*state, "-n 18446744073709551617 p", "to 4000000");
    assert_refused(*state, "-n '' p", "not an empty word");
    assert_refused(*state, "-ppn 0 p", "from 1 to");
    assert_refused(*state, "-n", "-n must be followed by N");
}

static void test_words_after_the_program_are_its_own(void **state)
{
    fixture *f = *state;
    const rte_app *app = spec_of(f, "-n 2 p -n 5 --help '' -- 'a b'")->apps;
    assert_int_equal(app->count, 2);
    assert_strings(f, app->argv, "p|-n|5|--help||--|a b|");
    assert_null(app->argv.items[app->argv.count]);
    assert_strings(f, spec_of(f, "-- -p")->apps->argv, "-p|");
}

static void test_each_program_has_its_own_count_directory_and_path(void **state)
{
    fixture *f = *state;
    const rte_spec *spec = spec_of(f, "-n 1 -wdir /w a x : -n 2 -wdir sub -path /p b : c :");
    assert_int_equal(spec->app_count, 3);
    assert_strings(f, spec->apps[0].argv, "a|x|");
    assert_string_equal(spec->apps[0].directory, "/w");
    assert_null(spec->apps[0].path);
    assert_int_equal(spec->apps[1].count, 2);
    assert_below(f, spec->apps[1].directory, "sub");
    assert_string_equal(spec->apps[1].path, "/p");
    assert_int_equal(spec->apps[2].count, 0);
    assert_string_equal(spec->apps[2].directory, f->directory);
}

static void test_a_missing_program_is_refused(void **state)
{
    assert_refused(*state, "", "no program to run");
    assert_refused(*state, "-n 2", "no program to run");
    assert_refused(*state, ":", "no program to run");
    assert_refused(*state, "a : -n 2", "after program 1 name no program");
    assert_refused(*state, "-n 2 ''", "an empty word");
}

static void test_only_hydras_spellings_wrap_round(void **state)
{
    write_file("a:2\n");
    const char *hydra[] = { "-hosts a p", "-f file p", "-host a -ppn 2 p" };
    const char *open_mpi[] = { "-host a p", "-H a p", "--hostfile file p", "-machinefile file p" };
    for (size_t i = 0; i < RTE_COUNT(hydra); i++)
        assert_true(spec_of(*state, hydra[i])->hosts.wraps);
    for (size_t i = 0; i < RTE_COUNT(open_mpi); i++) {
        const rte_spec *spec = spec_of(*state, open_mpi[i]);
        assert_hosts(*state, spec->hosts, "a|");
        assert_false(spec->hosts.wraps);
    }
}

static void test_the_first_hosts_are_the_jobs(void **state)
{
    fixture *f = *state;
    const rte_spec *spec = spec_of(f, "-host a -host b p : q : --host c r");
    assert_hosts(f, spec->hosts, "a|b|");
    assert_hosts(f, spec->apps[0].hosts, "");
    assert_hosts(f, spec->apps[1].hosts, "");
    assert_hosts(f, spec->apps[2].hosts, "c|");
}

static void test_host_chooses_from_a_host_file(void **state)
{
    fixture *f = *state;
    write_file("a\nb\n");
    const rte_spec *spec = spec_of(f, "--host b --hostfile file p");
    assert_hosts(f, spec->hosts, "a|b|");
    assert_hosts(f, spec->apps[0].hosts, "b|");
}

static void test_shorthands_become_a_mapping(void **state)
{
    const char *cases[][2] = {
        { "-N 2 p", "ppr:2:node" },
        { "-npernode 3 p", "ppr:3:node" },
        { "-npersocket 1 --cpus-per-proc 4 p", "ppr:1:package:PE=4" },
        { "-map-by core:PE=2 p", "core:PE=2" },
        { "--use-hwthread-cpus --bynode p", "node:HWTCPUS" },
        { "--map-by :OVERSUBSCRIBE p", "slot:OVERSUBSCRIBE" },
        { "-N 2 --map-by :OVERSUBSCRIBE p", "ppr:2:node:OVERSUBSCRIBE" },
    };
    for (size_t i = 0; i < RTE_COUNT(cases); i++)
        assert_string_equal(spec_of(*state, cases[i][0])->policy.map_by, cases[i][1]);
}

static void test_contradictions_are_refused(void **state)
{
    assert_refused(*state, "-N 2 --map-by core p", "\"core\" contradicts the earlier \"ppr:2:node");
    assert_refused(*state, "--bind-to core p : --bind-to none q", "--bind-to: \"none\" contra");
    assert_string_equal(spec_of(*state, "-bind-to core p : -bind-to core q")->policy.bind_to,
                        "core");
}

static void test_placement_files_are_read(void **state)
{
    fixture *f = *state;
    write_file("rank 0=a slot=1\n");
    const rte_policy *policy = &spec_of(f, "--rankfile file p")->policy;
    assert_string_equal(policy->map_by, "rankfile");
    assert_string_equal(policy->rankfile_text, "rank 0=a slot=1\n");
    policy = &spec_of(f, "--map-by RANKFILE:FILE=file:HWTCPUS p")->policy;
    assert_string_equal(policy->map_by, "rankfile:HWTCPUS");
    assert_string_equal(policy->rankfile_name, "file");
    write_file("b\na\n");
    assert_hosts(f, spec_of(f, "--map-by seq:file=file p")->hosts, "b|a|");
    assert_refused(f, "--map-by core:file=file p", "only with rankfile and seq");
}

static void test_device_files_are_kept_in_order(void **state)
{
    write_file("[a]\n");
#ifdef RTE_MINIMAL
    assert_refused(*state, "--device-params file p", "--device-params is not supported");
#else
    const rte_spec *spec = spec_of(*state, "--device-params file --device-params ./file p");
    assert_strings(*state, spec->policy.device_files, "file|[a]\n|./file|[a]\n|");
#endif
}

static void test_variables_reach_the_job_or_one_program(void **state)
{
    fixture *f = *state;
    const rte_spec *spec = spec_of(f, "-x A=1 -env B 2 p : -x A=3=4 -env C=5 -genv D '' q");
    assert_strings(f, spec->apps[0].env, "A=1|D=|B=2|");
    assert_strings(f, spec->apps[1].env, "A=1|D=|A=3=4|C=5|");
    assert_refused(f, "-x =1 p", "expected NAME=VALUE");
    assert_refused(f, "-genv A", "-genv must be followed by NAME VALUE");
}

static void test_our_own_variables_are_passed_by_name(void **state)
{
    fixture *f = *state;
    setenv("OWN_A", "1", 1);
    setenv("OWN_AB", "2", 1);
    assert_strings(f, spec_of(f, "-x OWN_A -x OWN_UNSET p")->apps->env, "OWN_A=1|");
    assert_strings(f, spec_of(f, "-x 'OWN_*' p")->apps->env, "OWN_A=1|OWN_AB=2|");
    const rte_spec *spec = spec_of(f, "-envlist OWN_AB,OWN_A p : q");
    assert_strings(f, spec->apps[0].env, "OWN_AB=2|OWN_A=1|");
    assert_true(spec->apps[0].clean_env);
    assert_false(spec->apps[1].clean_env);
}

static void test_genvnone_holds_unless_a_program_says_otherwise(void **state)
{
    const rte_app *apps = spec_of(*state, "p : -genvnone q : -envall r : s")->apps;
    assert_true(apps[0].clean_env && apps[1].clean_env && apps[3].clean_env);
    assert_false(apps[2].clean_env);
}

static void test_library_settings_become_variables(void **state)
{
    fixture *f = *state;
    assert_strings(f, spec_of(f, "--mca btl ^a,b --pmixmca gds hash p : q")->apps[1].env,
                   "OMPI_MCA_btl=^a,b|PMIX_MCA_gds=hash|");
    assert_strings(f, spec_of(f, "-iface e p")->apps->env,
                   "MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE=e|OMPI_MCA_btl_tcp_if_include=e|");
    assert_refused(f, "--prtemca rmaps x p", "--prtemca: rmaps is not supported");
}

static void test_the_agent_is_named_in_three_ways(void **state)
{
    const char *cases[][2] = {
        { "--launch-agent \"ssh -o 'A B'\" p", "ssh|-o|A B|" },
        { "--mca plm_rsh_args -4 --mca plm_rsh_agent 'my ssh' p", "my|ssh|-4|" },
        { "--prtemca plm_ssh_args '-p 22' p", "ssh|-p|22|" },
        { "-launcher rsh p", "rsh|" },
        { "-launcher-exec '/my ssh' -launcher rsh p", "/my ssh|" },
    };
    for (size_t i = 0; i < RTE_COUNT(cases); i++)
        assert_strings(*state, options_of(*state, cases[i][0])->settings.agent, cases[i][1]);
    assert_refused(*state, "--launch-agent ' ' p", "expected a command");
    assert_refused(*state, "-launcher sge p", "\"sge\" is not supported");
}

static void test_words_are_split_as_by_a_shell(void **state)
{
    fixture *f = *state;
    rte_strings words = { 0 };
    const char *line = " a\\ b\t'c \\\"'d \"e\\\"\\n'\" '' f#g $h * # i";
    assert_int_equal(rte_words_split(&words, line, &f->pool, &f->error), RTE_OK);
    assert_strings(f, words, "a b|c \\\"d|e\"\\n'||f#g|$h|*|");
    assert_int_equal(rte_words_split(&words, "it's", &f->pool, &f->error), RTE_EINVAL);
    assert_int_equal(rte_words_split(&words, "a \\", &f->pool, &f->error), RTE_EINVAL);
}

static void test_seconds_may_have_a_fraction(void **state)
{
    assert_int_equal(spec_of(*state, "--timeout 2 p")->timeout_ms, 2000);
    assert_int_equal(spec_of(*state, "--timeout 1.25 p")->timeout_ms, 1250);
    assert_int_equal(spec_of(*state, "--timeout .0001 p")->timeout_ms, 1);
    assert_int_equal(spec_of(*state, "--timeout 4000000.0000 p")->timeout_ms, 4000000000U);
    assert_int_equal(spec_of(*state, "--grace 0 p")->grace_ms, 0);
    assert_int_equal(options_of(*state, "--host-timeout 0.5 p")->settings.host_timeout_ms, 500);
    const char *bad[] = { "-1", ".", "1,5", "5m", "1e3", "nan", "4000000.1", "18446744073709552" };
    for (size_t i = 0; i < RTE_COUNT(bad); i++) {
        fixture *f = *state;
        assert_refused(f, rte_pool_format(&f->pool, "--timeout %s p", bad[i]), "expected seconds");
    }
    assert_refused(*state, "--host-timeout 0 p", "more than 0");
}

static void test_the_timeout_flag_overrides_the_variable(void **state)
{
    setenv("MPIEXEC_TIMEOUT", "7", 1);
    assert_int_equal(spec_of(*state, "p")->timeout_ms, 7000);
    assert_int_equal(spec_of(*state, "--timeout 0 p")->timeout_ms, 0);
    setenv("MPIEXEC_TIMEOUT", "soon", 1);
    assert_refused(*state, "p", "MPIEXEC_TIMEOUT: expected seconds");
}

static void test_choices_are_checked(void **state)
{
    assert_int_equal(spec_of(*state, "--stdin 3 p")->stdin_rank, 3);
    assert_int_equal(spec_of(*state, "--stdin all p")->stdin_rank, RTE_STDIN_ALL);
    assert_int_equal(spec_of(*state, "--stdin none p")->stdin_rank, RTE_NONE);
    assert_int_equal(options_of(*state, "--direct all p")->settings.direct, RTE_DIRECT_ALL);
    assert_int_equal(options_of(*state, "-l p")->tags, RTE_TAG_RANK);
    assert_int_equal(options_of(*state, "--tag-output p")->tags, RTE_TAG_STREAM);
    assert_refused(*state, "--stdin first p", "a rank, all or none");
    assert_refused(*state, "--direct yes p", "auto, none or all");
    assert_refused(*state, "--oversubscribe=no p", "--oversubscribe takes no value");
}

static void test_output_files_become_absolute_patterns(void **state)
{
    fixture *f = *state;
    const rte_spec *spec = spec_of(f, "--output-filename 100%r p");
    assert_below(f, spec->output_files[0], "100%%r/rank.%r/stdout");
    assert_below(f, spec->output_files[1], "100%%r/rank.%r/stderr");
    spec = spec_of(f, "-errfile-pattern /e.%h.%r.%% p");
    assert_null(spec->output_files[0]);
    assert_string_equal(spec->output_files[1], "/e.%h.%r.%%");
    assert_refused(f, "-outfile-pattern o.%t p", "only %r, %h");
    assert_refused(f, "-outfile-pattern o% p", "only %r, %h");
}

static void test_a_percent_in_the_current_directory_is_no_pattern(void **state)
{
    fixture *f = *state;
    assert_false(mkdir("%r", 0700) || chdir("%r"));
    const rte_spec *spec = spec_of(f, "-outfile-pattern %r p");
    assert_false(chdir("..") || rmdir("%r"));
    assert_non_null(strstr(spec->output_files[0], "/%%r/%r"));
}

static void test_open_mpi_5_lists_stand_for_flags(void **state)
{
    fixture *f = *state;
    const rte_options *options =
        options_of(f, "--display map,bind --output=timestamp,file=/o --runtime-options donotlaunch "
                      "--with-ft ulfm p");
    assert_true(options->display_map && options->report_bindings && options->timestamps);
    assert_true(options->spec.keep_going);
    assert_int_equal(options->action, RTE_ACTION_DRY_RUN);
    assert_string_equal(options->spec.output_files[1], "/o.%r.err");
    assert_refused(f, "--display map,topo p", "--display: \"topo\" is not supported");
    assert_refused(f, "--output file p", "write file=NAME");
}

static void test_json_and_topology_need_a_dry_run(void **state)
{
    assert_refused(*state, "--json p", "--json goes only with --dry-run");
    assert_refused(*state, "--topology core:2 p", "--topology goes only with --dry-run");
    assert_string_equal(options_of(*state, "--topology core:2 --dry-run p")->topology, "core:2");
}

static void test_an_app_file_holds_a_program_a_line(void **state)
{
    fixture *f = *state;
    write_file("\xef\xbb\xbf# two kinds\r\n-genv G 1\r\n\r\n"
               "-n 1 -x A=1 -host a p 'x # y' # boss\r\n"
               "\t-wdir /own q : r");
    const rte_spec *spec = spec_of(f, "-x X=0 -configfile file -n 4 -wdir /all --host h");
    assert_int_equal(spec->app_count, 3);
    assert_hosts(f, spec->hosts, "h|");
    assert_strings(f, spec->apps[0].argv, "p|x # y|");
    assert_strings(f, spec->apps[0].env, "X=0|G=1|A=1|");
    assert_hosts(f, spec->apps[0].hosts, "a|");
    assert_int_equal(spec->apps[0].count, 1);
    assert_string_equal(spec->apps[0].directory, "/all");
    assert_strings(f, spec->apps[1].env, "X=0|G=1|");
    assert_int_equal(spec->apps[1].count, 4);
    assert_string_equal(spec->apps[1].directory, "/own");
    assert_strings(f, spec->apps[2].argv, "r|");
}

static void test_a_bad_app_file_is_blamed_by_line(void **state)
{
    write_file("p\n\n-n x q\n");
    assert_refused(*state, "--app file", "file:3");
    assert_refused(*state, "--app file", "-n: expected a whole number");
    assert_refused(*state, "--app file p", "not both");
    write_file("--app file\n");
    assert_refused(*state, "--app file", "only one app file");
    write_file("# nothing\n");
    assert_refused(*state, "--app file", "file names no program");
}

static void test_what_cannot_be_honoured_is_refused_by_name(void **state)
{
    assert_refused(*state, "-soft 1:2 p", "-soft is not supported");
    assert_refused(*state, "-arch x p", "-arch is not supported");
    assert_refused(*state, "--prefix=/opt p", "--prefix is not supported");
}

static void test_a_misspelling_gets_a_suggestion(void **state)
{
    assert_refused(*state, "--oversubcribe p", "did you mean --oversubscribe?");
    assert_refused(*state, "--oversub p", "did you mean --oversubscribe?");
    assert_refused(*state, "--hsot a p", "did you mean --host?");
    assert_refused(*state, "--bind_to=core p", "option --bind_to; did you mean --bind-to?");
    assert_refused(*state, "-NP 2 p", "did you mean -np?");
    assert_refused(*state, "-np4 p", "did you mean -np?");
    assert_refused(*state, "--frobnicate p", "unknown option --frobnicate; see --help");
    assert_refused(*state, "-z p", "unknown option -z; see --help");
    assert_refused(*state, "- p", "unknown option -; see --help");
    assert_refused(*state, "\xe2\x80\x93np 2 p", "typographic dash");
}

static void test_help_and_version_need_no_program(void **state)
{
    assert_int_equal(options_of(*state, "-n 2 -h --nonsense")->action, RTE_ACTION_HELP);
    assert_int_equal(options_of(*state, "--version")->action, RTE_ACTION_VERSION);
}

static void test_no_two_flags_share_a_name(void **state)
{
    (void)state;
    for (const rte_flag *flag = NULL; (flag = rte_flag_after(flag));) {
        const char *names = flag->names;
        size_t length;
        for (const char *name; (name = rte_flag_next_name(&names, &length));)
            assert_ptr_equal(rte_flag_find(name, length), flag);
    }
}

static void test_help_fits_a_terminal(void **state)
{
    fixture *f = *state;
    const char *help = rte_options_help(&f->pool, "mpiexec");
    assert_true(rte_starts_with(help, "Usage: mpiexec "));
    for (const char *line = help; *line; line += strcspn(line, "\n") + 1)
        assert_in_range(strcspn(line, "\n"), 0, 80);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_a_bare_program_gets_the_defaults),
        TEST(test_every_spelling_of_the_count_works),
        TEST(test_a_bad_count_is_refused),
        TEST(test_words_after_the_program_are_its_own),
        TEST(test_each_program_has_its_own_count_directory_and_path),
        TEST(test_a_missing_program_is_refused),
        TEST(test_only_hydras_spellings_wrap_round),
        TEST(test_the_first_hosts_are_the_jobs),
        TEST(test_host_chooses_from_a_host_file),
        TEST(test_shorthands_become_a_mapping),
        TEST(test_contradictions_are_refused),
        TEST(test_placement_files_are_read),
        TEST(test_device_files_are_kept_in_order),
        TEST(test_variables_reach_the_job_or_one_program),
        TEST(test_our_own_variables_are_passed_by_name),
        TEST(test_genvnone_holds_unless_a_program_says_otherwise),
        TEST(test_library_settings_become_variables),
        TEST(test_the_agent_is_named_in_three_ways),
        TEST(test_words_are_split_as_by_a_shell),
        TEST(test_seconds_may_have_a_fraction),
        TEST(test_the_timeout_flag_overrides_the_variable),
        TEST(test_choices_are_checked),
        TEST(test_output_files_become_absolute_patterns),
        TEST(test_a_percent_in_the_current_directory_is_no_pattern),
        TEST(test_open_mpi_5_lists_stand_for_flags),
        TEST(test_json_and_topology_need_a_dry_run),
        TEST(test_an_app_file_holds_a_program_a_line),
        TEST(test_a_bad_app_file_is_blamed_by_line),
        TEST(test_what_cannot_be_honoured_is_refused_by_name),
        TEST(test_a_misspelling_gets_a_suggestion),
        TEST(test_help_and_version_need_no_program),
        TEST(test_no_two_flags_share_a_name),
        TEST(test_help_fits_a_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
