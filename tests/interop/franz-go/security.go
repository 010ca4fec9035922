package main

import (
	"crypto/tls"
	"crypto/x509"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// security reads how to log in from the environment, for test_security.py.
func security() (options []kgo.Opt) {
	if authority := os.Getenv("LOGIN_AUTHORITY"); authority != "" {
		config := &tls.Config{RootCAs: x509.NewCertPool()}
		config.RootCAs.AppendCertsFromPEM(must(os.ReadFile(authority)))
		if store := os.Getenv("LOGIN_STORE"); store != "" {
			config.Certificates = []tls.Certificate{must(tls.LoadX509KeyPair(store, store))}
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	user, secret := os.Getenv("LOGIN_USER"), os.Getenv("LOGIN_SECRET")
	switch os.Getenv("LOGIN_MECHANISM") {
	case "PLAIN":
		options = append(options, kgo.SASL(plain.Auth{User: user, Pass: secret}.AsMechanism()))
	case "SCRAM-SHA-256":
		options = append(options, kgo.SASL(scram.Auth{User: user, Pass: secret}.AsSha256Mechanism()))
	case "SCRAM-SHA-512":
		options = append(options, kgo.SASL(scram.Auth{User: user, Pass: secret}.AsSha512Mechanism()))
	case "OAUTHBEARER":
		options = append(options, kgo.SASL(oauth.Auth{Token: secret}.AsMechanism()))
	}
	return options
}
