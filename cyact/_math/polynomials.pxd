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
    # log((a + 3)·Φ(−a)) + a²/2, for x = 4(a − 3) / (a + 3)
    cdef floating p, odd
    if floating is float:  # On [-4, 2.592], within 0.24 eps.
        p = affine(x * x, -8.493912e-09, 7.9605365e-07)
        p = horner(p, x * x, -5.8427213e-05)
        p = horner(p, x * x, 0.004466982)
        odd = affine(x * x, -1.3429738e-09, 1.02341424e-07)
        odd = horner(odd, x * x, -6.7105148e-06)
        odd = horner(odd, x * x, 0.00065508054)
        p = mul_add(odd, x, p)
        p = horner(p, x, -0.17464796)
        p = horner(p, x, -0.31596673)
    else:  # On [-4, 3.416], within 0.34 eps.
        p = affine(x * x, -2.499355665980626e-21, 3.7781419791219216e-19)
        p = horner(p, x * x, -2.833209570741186e-17)
        p = horner(p, x * x, 1.341982895378003e-15)
        p = horner(p, x * x, -3.6829693264244735e-14)
        p = horner(p, x * x, -3.409340502819203e-13)
        p = horner(p, x * x, 1.2788281790906464e-10)
        p = horner(p, x * x, -1.1393535106876142e-08)
        p = horner(p, x * x, 8.20210575168534e-07)
        p = horner(p, x * x, -5.851158358480834e-05)
        p = horner(p, x * x, 0.0044670895345138234)
        odd = affine(x * x, -2.4508789951184935e-22, 2.2317133236539584e-20)
        odd = horner(odd, x * x, -1.8139692931127729e-19)
        odd = horner(odd, x * x, -1.0586191866055557e-16)
        odd = horner(odd, x * x, 1.1480958783091072e-14)
        odd = horner(odd, x * x, -7.804979773983258e-13)
        odd = horner(odd, x * x, 4.280668999720362e-11)
        odd = horner(odd, x * x, -2.1322519091333947e-09)
        odd = horner(odd, x * x, 1.0862281390607636e-07)
        odd = horner(odd, x * x, -6.734591986914239e-06)
        odd = horner(odd, x * x, 0.0006551235329717402)
        p = mul_add(odd, x, p)
        p = horner(p, x, -0.1746479823956551)
        p = horner(p, x, -0.3159667522822946)
    return p


cdef inline floating gelu_slope_series(floating x) noexcept nogil:
    # log(gelu'(−a) / (0.7518 − a)) + a²/2, for x = 4(a − 3) / (a + 3)
    cdef floating p, odd
    if floating is float:  # On [-4, 2.592], within 0.20 eps.
        p = affine(x * x, -2.3720124e-09, 2.0681763e-07)
        p = horner(p, x * x, -2.8072935e-05)
        p = horner(p, x * x, 0.005037339)
        odd = affine(x * x, -2.4466837e-08, 2.1969543e-06)
        odd = horner(odd, x * x, -0.00010279765)
        p = mul_add(odd, x, p)
        p = horner(p, x, -0.0627096)
        p = horner(p, x, -0.737522)
    else:  # On [-4, 3.416], within 0.50 eps.
        p = affine(x * x, 3.708520389061259e-21, -7.092583120282751e-20)
        p = horner(p, x * x, -2.982073383546096e-17)
        p = horner(p, x * x, 3.777690609030237e-15)
        p = horner(p, x * x, -2.965726404059588e-13)
        p = horner(p, x * x, 2.0961693218029092e-11)
        p = horner(p, x * x, -1.739635269019389e-09)
        p = horner(p, x * x, 1.9519021957102818e-07)
        p = horner(p, x * x, -2.801624520187548e-05)
        p = horner(p, x * x, 0.005037251011522898)
        odd = affine(x * x, 5.142462044005392e-23, 3.9080165870096714e-20)
        odd = horner(odd, x * x, -3.802527476288042e-18)
        odd = horner(odd, x * x, 5.0247653707724476e-17)
        odd = horner(odd, x * x, 2.124041924425025e-14)
        odd = horner(odd, x * x, -3.1668133017999315e-12)
        odd = horner(odd, x * x, 3.1989812726384814e-10)
        odd = horner(odd, x * x, -2.8089433500951233e-08)
        odd = horner(odd, x * x, 2.2095786699569795e-06)
        odd = horner(odd, x * x, -0.0001028089676467544)
        p = mul_add(odd, x, p)
        p = horner(p, x, -0.06270960152812882)
        p = horner(p, x, -0.7375219835130907)
    return p
