package refund

default allow := false

allow if {
	data.session.taint <= 3
	input.customer_id == data.session.customer
	trusted_enough
}

trusted_enough if not data.session.untrusted

trusted_enough if input.amount <= 20
