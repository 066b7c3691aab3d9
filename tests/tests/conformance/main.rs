//! The same tests for every SDK, against the plugins that `tests/plugins/conformance.md` specifies.

mod endurance;
mod errors;
mod examples;
mod flow;
mod outside;
mod sdk;
#[path = "../outbound/service.rs"]
#[expect(dead_code, reason = "it is shared with the tests of the host's own requests")]
mod service;
mod state;
mod values;

use self::sdk::Sdk;

/// Makes each function a test for each language.
macro_rules! conformance {
    ($($module:ident: $($test:ident),+;)+) => {
        conformance!(@for rust, Rust, cfg(test), $($($module $test)+)+);
        conformance!(@for python, Python, ignore = "needs Python and componentize-py", $($($module $test)+)+);
        conformance!(@for js, Js, ignore = "needs Node and componentize-js", $($($module $test)+)+);
    };
    (@for $language:ident, $sdk:ident, $mark:meta, $($module:ident $test:ident)+) => {
        mod $language {
            $(
                #[test]
                #[$mark]
                fn $test() {
                    super::$module::$test(super::Sdk::$sdk);
                }
            )+
        }
    };
}

conformance! {
    values:
        every_type_comes_through_tuples,
        every_type_comes_through_state,
        every_type_comes_through_keys,
        maps_are_ordered_by_every_type_of_sub_key,
        every_type_comes_through_config,
        a_bad_config_is_refused_by_its_key;
    state:
        words_are_split_and_counted,
        values_and_maps_agree_with_a_model,
        timers_fire_in_order_unless_cancelled,
        a_processing_timer_fires_with_its_keys_state,
        ticks_and_the_end_reach_the_bolt,
        a_lookup_reads_another_bolts_state;
    errors:
        a_failing_tuple_leaves_no_effects,
        an_outage_is_waited_out_and_a_fatal_error_halts,
        a_crash_is_reported_with_its_source_line;
    flow:
        a_task_knows_its_place_and_its_inputs,
        named_and_direct_streams_reach_their_readers,
        windows_come_whole,
        a_spout_goes_on_from_its_positions,
        a_spout_hears_what_became_of_anchored_tuples,
        held_tuples_are_anchors,
        every_form_of_aggregator_folds;
    outside:
        logs_and_metrics_reach_the_host,
        instances_roll_different_dice,
        requests_go_only_to_granted_hosts,
        a_sink_numbers_its_tuples_and_outlasts_an_outage,
        granted_folders_are_read;
}
