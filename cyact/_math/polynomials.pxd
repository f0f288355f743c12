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
    # log((a + 3)·Φ(−a)) + a²/2, for x = (a − 3) / (a + 3)
    cdef floating p, odd
    if floating is float:  # On [-1, 0.648], within 0.24 eps.
        p = affine(x * x, -0.00055665703, 0.0032606358)
        p = horner(p, x * x, -0.0149573665)
        p = horner(p, x * x, 0.07147171)
        odd = affine(x * x, -0.00035205254, 0.0016767619)
        odd = horner(odd, x * x, -0.006871567)
        odd = horner(odd, x * x, 0.041925155)
        p = mul_add(odd, x, p)
        p = horner(p, x, -0.6985918)
        p = horner(p, x, -0.31596673)
    else:  # On [-1, 0.854], within 0.34 eps.
        p = affine(x * x, -4.3969129867096424e-08, 4.154111037433182e-07)
        p = horner(p, x * x, -1.946966791847615e-06)
        p = horner(p, x * x, 5.763772647439913e-06)
        p = horner(p, x * x, -9.886395505727664e-06)
        p = horner(p, x * x, -5.719924203334638e-06)
        p = horner(p, x * x, 0.00013409485367181536)
        p = horner(p, x * x, -0.0007466867167642349)
        p = horner(p, x * x, 0.003359582515890315)
        p = horner(p, x * x, -0.014978965397710936)
        p = horner(p, x * x, 0.07147343255222117)
        odd = affine(x * x, -1.724652770179035e-08, 9.815178996880604e-08)
        odd = horner(odd, x * x, -4.9862008255152624e-08)
        odd = horner(odd, x * x, -1.8186939141555932e-06)
        odd = horner(odd, x * x, 1.2327585625025028e-05)
        odd = horner(odd, x * x, -5.237833261749932e-05)
        odd = horner(odd, x * x, 0.00017954427108203113)
        odd = horner(odd, x * x, -0.0005589570444678646)
        odd = horner(odd, x * x, 0.001779676183037155)
        odd = horner(odd, x * x, -0.006896222194600181)
        odd = horner(odd, x * x, 0.04192790611019137)
        p = mul_add(odd, x, p)
        p = horner(p, x, -0.6985919295826204)
        p = horner(p, x, -0.3159667522822946)
    return p


cdef inline floating gelu_slope_series(floating x) noexcept nogil:
    # log(gelu'(−a) / (0.7518 − a)) + a²/2, for x = (a − 3) / (a + 3)
    cdef floating p, odd
    if floating is float:  # On [-1, 0.648], within 0.20 eps.
        p = affine(x * x, -0.0001554522, 0.000847125)
        p = horner(p, x * x, -0.0071866713)
        p = horner(p, x * x, 0.08059742)
        odd = affine(x * x, -0.00040086466, 0.0022496812)
        odd = horner(odd, x * x, -0.0065790494)
        p = mul_add(odd, x, p)
        p = horner(p, x, -0.2508384)
        p = horner(p, x, -0.737522)
    else:  # On [-1, 0.854], within 0.50 eps.
        p = affine(x * x, 4.07756128961723e-09, -4.873986007324168e-09)
        p = horner(p, x * x, -1.2807907656602546e-07)
        p = horner(p, x * x, 1.0140661012619493e-06)
        p = horner(p, x * x, -4.975663247781099e-06)
        p = horner(p, x * x, 2.1979928427788074e-05)
        p = horner(p, x * x, -0.00011400873699045468)
        p = horner(p, x * x, 0.0007994991393629314)
        p = horner(p, x * x, -0.007172158771680123)
        p = horner(p, x * x, 0.08059601618436636)
        odd = affine(x * x, 2.261678725112266e-10, 1.074227419739653e-08)
        odd = horner(odd, x * x, -6.532692461119423e-08)
        odd = horner(odd, x * x, 5.395300734385244e-08)
        odd = horner(odd, x * x, 1.4254204063653728e-06)
        odd = horner(odd, x * x, -1.328257769899266e-05)
        odd = horner(odd, x * x, 8.38593746734542e-05)
        odd = horner(odd, x * x, -0.000460217278479585)
        odd = horner(odd, x * x, 0.002262608558035947)
        odd = horner(odd, x * x, -0.006579773929392282)
        p = mul_add(odd, x, p)
        p = horner(p, x, -0.2508384061125153)
        p = horner(p, x, -0.7375219835130907)
    return p
