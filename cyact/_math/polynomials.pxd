# cython: language_level=3, cdivision=True, boundscheck=False, wraparound=False
# Written by tools/fit_polynomials.py. Each error is the fit's share of the final relative error.

from cython cimport floating

from cyact._math.arithmetic cimport affine, horner
from cyact._math.primitives cimport mul_add


cdef inline floating exp_series(floating x) noexcept nogil:
    # (e^x − 1 − x) / x²
    cdef floating p, odd
    if floating is float:  # On [-0.3467, 0.3467], within 0.03 eps.
        p = affine(x, 0.0013745041, 0.008368951)
        p = horner(p, x, 0.041669652)
        p = horner(p, x, 0.16666518)
        p = horner(p, x, 0.49999988)
    else:  # On [-0.3467, 0.3467], within 0.02 eps.
        p = affine(x * x, 2.763142168600706e-07, 2.480148945087971e-05)
        p = horner(p, x * x, 0.0013888888947630991)
        p = horner(p, x * x, 0.04166666666651219)
        odd = affine(x * x, 2.5028729317919366e-08, 2.7557494819678554e-06)
        odd = horner(odd, x * x, 0.00019841269610495547)
        odd = horner(odd, x * x, 0.008333333333445587)
        p = mul_add(odd, x, p)
        p = horner(p, x, 0.1666666666666649)
        p = horner(p, x, 0.5000000000000013)
    return p


cdef inline floating coth_series(floating x) noexcept nogil:
    # (r·coth(r/2) − 2) / r², for x = r²
    cdef floating p
    if floating is float:  # On [0, 0.1202], within 0.02 eps.
        p = affine(x, -0.0027667228, 0.16666625)
    else:  # On [0, 0.1202], within 0.00 eps.
        p = affine(x, 4.13799621257598e-08, -1.653389790795879e-06)
        p = horner(p, x, 6.613756316800844e-05)
        p = horner(p, x, -0.0027777777776995067)
        p = horner(p, x, 0.166666666666666)
    return p


cdef inline floating atanh_series(floating x) noexcept nogil:
    # (2·atanh(w/2) − w) / w³, for x = w²
    cdef floating p, odd
    if floating is float:  # On [0, 0.4445], within 0.04 eps.
        p = affine(x, 0.00054731854, 0.002187448)
        p = horner(p, x, 0.012506783)
        p = horner(p, x, 0.083333015)
    else:  # On [0, 0.4445], within 0.23 eps.
        p = affine(x * x, 3.3848213818250624e-07, 4.146438600575806e-06)
        p = horner(p, x * x, 8.878330199790767e-05)
        p = horner(p, x * x, 0.0022321428956431077)
        odd = affine(x * x, 7.552688187598428e-07, 1.8755136451322e-05)
        odd = horner(odd, x * x, 0.00043402720010197326)
        p = mul_add(odd, x, p)
        p = horner(p, x, 0.012499999998741695)
        p = horner(p, x, 0.08333333333334755)
    return p


cdef inline floating tanh_series(floating x) noexcept nogil:
    # (a − tanh a) / a³, for x = a²
    cdef floating p, odd
    if floating is float:  # On [0, 1], within 0.25 eps.
        p = affine(x, -0.00015317713, 0.0009630221)
        p = horner(p, x, -0.0032671257)
        p = horner(p, x, 0.008744893)
        p = horner(p, x, -0.021849286)
        p = horner(p, x, 0.053967692)
        p = horner(p, x, -0.13333352)
        p = horner(p, x, 0.33333334)
    else:  # On [0, 1], within 0.25 eps.
        p = affine(x * x, 2.5921986970191864e-07, 4.958071334504689e-06)
        p = horner(p, x * x, 3.834981123345375e-05)
        p = horner(p, x * x, 0.00023894301628554106)
        p = horner(p, x * x, 0.0014558233338296041)
        p = horner(p, x * x, 0.008863235373548965)
        p = horner(p, x * x, 0.053968253967938744)
        odd = affine(x * x, -2.4625973294656395e-08, -1.3649206010867719e-06)
        odd = horner(odd, x * x, -1.4565057729257994e-05)
        odd = horner(odd, x * x, -9.643505186770893e-05)
        odd = horner(odd, x * x, -0.0005899741379332417)
        odd = horner(odd, x * x, -0.003592126429002194)
        odd = horner(odd, x * x, -0.021869488526703267)
        p = mul_add(odd, x, p)
        p = horner(p, x, -0.13333333333332867)
        p = horner(p, x, 0.3333333333333333)
    return p


cdef inline floating gelu_series(floating x) noexcept nogil:
    # (log((a + 2)·Φ(−a)) + a²/2) / u, for u = a / (a + 2) = x + 1/2
    cdef floating p, odd
    if floating is float:  # On [-0.5, 0.376], within 0.20 eps.
        p = affine(x * x, 0.30102944, -0.27842417)
        p = horner(p, x * x, 0.07907181)
        p = horner(p, x * x, 0.13875133)
        odd = affine(x * x, 0.20294549, 0.01419689)
        odd = horner(odd, x * x, -0.22577816)
        odd = horner(odd, x * x, 0.29549304)
        p = mul_add(odd, x, p)
        p = horner(p, x, -0.38388914)
        p = horner(p, x, -0.79377997)
    else:  # On [-0.5, 0.45], within 1.24 eps.
        p = affine(x * x, -5.551156325791183, 5.4385463622044155)
        p = horner(p, x * x, 0.5182500443191745)
        p = horner(p, x * x, -2.888025050662987)
        p = horner(p, x * x, 0.9149417857939072)
        p = horner(p, x * x, 0.8287563274783208)
        p = horner(p, x * x, -0.7463380299701423)
        p = horner(p, x * x, 0.01839452944449474)
        p = horner(p, x * x, 0.3457471040308114)
        p = horner(p, x * x, -0.28615977510171225)
        p = horner(p, x * x, 0.07952622135044829)
        p = horner(p, x * x, 0.1387426460036032)
        odd = affine(x * x, -1.3868586439781472, -3.4181983551253396)
        odd = horner(odd, x * x, 6.986588284451638)
        odd = horner(odd, x * x, -3.58380358313736)
        odd = horner(odd, x * x, -0.7355513678520105)
        odd = horner(odd, x * x, 1.439214509723179)
        odd = horner(odd, x * x, -0.1883901218712586)
        odd = horner(odd, x * x, -0.5565444702839337)
        odd = horner(odd, x * x, 0.412178927008401)
        odd = horner(odd, x * x, -0.015302374225274801)
        odd = horner(odd, x * x, -0.2238421340255214)
        odd = horner(odd, x * x, 0.2954366529013546)
        p = mul_add(odd, x, p)
        p = horner(p, x, -0.3838886349168765)
        p = horner(p, x, -0.7937799451242824)
    return p


cdef inline floating gelu_slope_series(floating x) noexcept nogil:
    # log(gelu'(−a) / (0.7518 − a)) + a²/2, for a / (a + 2) = x + 1/2
    cdef floating p, odd
    if floating is float:  # On [-0.5, 0.376], within 0.44 eps.
        p = affine(x * x, 0.051692687, -0.039490093)
        p = horner(p, x * x, -0.009832486)
        p = horner(p, x * x, 0.086919785)
        odd = affine(x * x, 0.05712212, -0.10275044)
        odd = horner(odd, x * x, 0.15601169)
        p = mul_add(odd, x, p)
        p = horner(p, x, -0.54455113)
        p = horner(p, x, -0.68409)
    else:  # On [-0.5, 0.45], within 0.20 eps.
        p = affine(x * x, -0.1748007205153313, 0.018729638854742353)
        p = horner(p, x * x, 0.22822963558984213)
        p = horner(p, x * x, -0.15123307522123572)
        p = horner(p, x * x, -0.053874484430493946)
        p = horner(p, x * x, 0.10075378036246858)
        p = horner(p, x * x, -0.010344703091670885)
        p = horner(p, x * x, -0.07154931663552483)
        p = horner(p, x * x, 0.08235473701901218)
        p = horner(p, x * x, -0.044392108010572494)
        p = horner(p, x * x, -0.009488764081768051)
        p = horner(p, x * x, 0.08691052759578032)
        odd = affine(x * x, -0.2904774094151485, 0.33317482075860433)
        odd = horner(odd, x * x, -0.03336693484398434)
        odd = horner(odd, x * x, -0.13398510735594912)
        odd = horner(odd, x * x, 0.04396839057546941)
        odd = horner(odd, x * x, 0.07524726222619625)
        odd = horner(odd, x * x, -0.08116929822362795)
        odd = horner(odd, x * x, 0.01105961021415332)
        odd = horner(odd, x * x, 0.05884492600924314)
        odd = horner(odd, x * x, -0.10314794950585948)
        odd = horner(odd, x * x, 0.1560320847857562)
        p = mul_add(odd, x, p)
        p = horner(p, x, -0.5445513662283208)
        p = horner(p, x, -0.6840899662141221)
    return p
