#include <criterion/criterion.h>
#include <float.h>
#include <math.h>

#include "tickring/game.h"

enum { SAMPLES = 50000 };

static void assert_close(const char *what, float x, float ours, double truth) {
    cr_assert(fabs(ours - truth) <= FLT_EPSILON * fabs(truth) + 1e-10, "%s(%.9g) is %.9g, not %.9g",
              what, x, ours, truth);
}

Test(math, functions_are_within_one_unit_of_libm) {
    tr_rng rng = {1};
    for (int i = 0; i < SAMPLES; i++) {
        float x = tr_random_range(&rng, -80, 80), y = tr_random_range(&rng, -4, 4);
        float size = fabsf(x) + 1e-3f;
        assert_close("sin", x, tr_sin(x), sin((double)x));
        assert_close("cos", x * 1000, tr_cos(x * 1000), cos((double)(x * 1000)));
        assert_close("atan2", x, tr_atan2(y * 20, x), atan2((double)(y * 20), x));
        assert_close("exp", x, tr_exp(x), exp((double)x));
        assert_close("ln", size, tr_ln(size), log((double)size));
        assert_close("pow", size, tr_pow(size, y), pow((double)size, y));
        assert_close("wrap", x, tr_wrap_angle(x), remainder((double)x, 2 * M_PI));
        assert_close("round", x, (float)tr_round(x), rint((double)x));
    }
}

Test(math, every_argument_has_a_finite_answer) {
    const float odd[] = {NAN, INFINITY, -INFINITY, FLT_MAX, -FLT_MAX, 1e9f, 1e-45f, 0, -0.0f, -1};
    for (size_t i = 0; i < TR_COUNT(odd) * TR_COUNT(odd); i++) {
        float x = odd[i % TR_COUNT(odd)], y = odd[i / TR_COUNT(odd)];
        tr_vec3 v = tr_v3(x, y, 0);
        const float answers[] = {
            tr_sqrt(x),        tr_sin(x),      tr_cos(x),
            tr_wrap_angle(x),  tr_exp(x),      tr_ln(x),
            tr_pow(x, y),      tr_atan2(x, y), tr_noise(1, x, y),
            tr_normalize(v).x, tr_pitch(v),    tr_quat_normalize((tr_quat){x, y, 0, 0}).w};
        for (size_t j = 0; j < TR_COUNT(answers); j++) {
            cr_assert(isfinite(answers[j]), "answer %zu of %g, %g", j, x, y);
        }
    }
}

Test(math, aims_and_quaternions_agree_on_which_way_is_which) {
    cr_assert(tr_distance(tr_direction(0, 0), tr_v3(0, 0, -1)) < 1e-6f);
    cr_assert(tr_distance(tr_direction(TR_PI / 2, 0), tr_v3(-1, 0, 0)) < 1e-6f);
    tr_rng rng = {2};
    for (int i = 0; i < 1000; i++) {
        float yaw = tr_random_range(&rng, -3, 3), pitch = tr_random_range(&rng, -1.5f, 1.5f);
        tr_vec3 aim = tr_direction(yaw, pitch);
        tr_quat turn = tr_quat_multiply(tr_quat_axis_angle(tr_v3(0, 1, 0), yaw),
                                        tr_quat_axis_angle(tr_v3(2, 0, 0), pitch));
        cr_assert(tr_distance(tr_rotate(turn, tr_v3(0, 0, -1)), aim) < 1e-5f);
        cr_assert(tr_distance(tr_unrotate(turn, aim), tr_v3(0, 0, -1)) < 1e-5f);
        cr_assert(fabsf(tr_yaw(aim) - yaw) < 1e-5f && fabsf(tr_pitch(aim) - pitch) < 1e-5f);
    }
}

Test(math, random_numbers_are_even) {
    tr_rng rng = {0};
    int counts[10] = {0};
    for (int i = 0; i < SAMPLES; i++) {
        counts[(int)tr_random_range(&rng, 0, 10)]++;
    }
    for (int i = 0; i < 10; i++) {
        cr_assert(abs(counts[i] - SAMPLES / 10) < SAMPLES / 150);
    }
}

Test(math, noise_is_smooth_bounded_and_depends_on_its_seed) {
    float apart = 0;
    for (int i = -2000; i < 2000; i++) {
        float x = (float)i / 100, here = tr_noise(7, x, x / 3);
        cr_assert(fabsf(here) <= 1);
        cr_assert(fabsf(tr_noise(7, x + 0.01f, x / 3) - here) < 0.04f);
        apart = fmaxf(apart, fabsf(tr_noise(8, x, x / 3) - here));
    }
    cr_assert(apart > 1);
}
