package configfile

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/weir/weir/internal/secure"
)

// A tokenCache gets access tokens by OAuth's client credentials grant. Its
// connections share one, for as long as that has a fifth of its life left.
type tokenCache struct {
	endpoint secure.Endpoint
	client   http.Client
	current  chan token // holds one; whoever has taken it is renewing it
}

type token struct {
	text    string
	renewAt time.Time
}

func (loader) Tokens(endpoint secure.Endpoint) func(context.Context) (string, error) {
	c := &tokenCache{endpoint: endpoint, current: make(chan token, 1)}
	c.current <- token{}
	// No connection is kept, so that a closed producer leaves no goroutine.
	c.client.Transport = &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: endpoint.Roots}}
	// The secret is for this address alone.
	c.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return c.get
}

func (c *tokenCache) get(ctx context.Context) (string, error) {
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case t := <-c.current:
		var err error
		if !time.Now().Before(t.renewAt) {
			if t, err = c.fetch(ctx); err != nil {
				err = fmt.Errorf("sasl.oauthbearer.token.endpoint.url: %w", err)
			}
		}
		c.current <- t
		return t.text, err
	}
}

var errorCode = regexp.MustCompile(`^[a-z_]{1,40}$`)

func (c *tokenCache) fetch(ctx context.Context) (token, error) {
	const longestAnswer = 1 << 20
	asked := time.Now()
	response, err := c.ask(ctx)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return token{}, urlErr.Err // the URL may hold credentials
	} else if err != nil {
		return token{}, err
	}
	defer response.Body.Close()
	var answer struct {
		AccessToken string      `json:"access_token"`
		ExpiresIn   json.Number `json:"expires_in"` // some servers quote it
		Error       string      `json:"error"`
	}
	err = json.NewDecoder(io.LimitReader(response.Body, longestAnswer)).Decode(&answer)
	// Of a refusal only the code is repeated: the rest may echo the request.
	switch status := response.StatusCode; {
	case status != http.StatusOK && errorCode.MatchString(answer.Error):
		return token{}, fmt.Errorf("the answer was %d %s: %s", status, http.StatusText(status), answer.Error)
	case status != http.StatusOK:
		return token{}, fmt.Errorf("the answer was %d %s", status, http.StatusText(status))
	case err != nil || answer.AccessToken == "":
		return token{}, errors.New("the answer is not JSON with an access_token")
	}
	seconds, _ := answer.ExpiresIn.Float64() // without a lifetime, a token serves once
	return token{answer.AccessToken, asked.Add(time.Duration(min(seconds, 1e9) * 0.8 * float64(time.Second)))}, nil
}

func (c *tokenCache) ask(ctx context.Context) (*http.Response, error) {
	form := url.Values{"grant_type": {"client_credentials"}}
	if c.endpoint.Scope != "" {
		form.Set("scope", c.endpoint.Scope)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.endpoint.URL, strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	id, secret := c.endpoint.ClientID, c.endpoint.ClientSecret
	if c.endpoint.URLEncode {
		id, secret = url.QueryEscape(id), url.QueryEscape(secret)
	}
	request.SetBasicAuth(id, secret)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Accept", "application/json")
	return c.client.Do(request)
}
